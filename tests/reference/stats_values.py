"""Writes stats_values.json: what SciPy, statsmodels, scikit-learn and TorchMetrics give for src/stats."""

import itertools
import json
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
from scipy import stats
from sklearn import metrics
from statsmodels.regression.linear_model import OLS
from statsmodels.stats.multitest import multipletests
from torchmetrics.functional.text import squad

RNG = np.random.default_rng(1)
METRICS: dict[str, Callable[[Any, Any], float]] = {
    "accuracy": metrics.accuracy_score,
    "macro_f1": lambda gold, predicted: metrics.f1_score(gold, predicted, average="macro"),
    "matthews": metrics.matthews_corrcoef,
    "spearman": lambda gold, predicted: stats.spearmanr(gold, predicted).statistic,
    "pearson": lambda gold, predicted: stats.pearsonr(gold, predicted).statistic,
}


def samples(a: list[float], b: list[float]) -> dict[str, Any]:
    test = stats.ttest_ind(a, b, equal_var=False, alternative="greater")
    return {
        "a": a,
        "b": b,
        "mean": np.mean(a),
        "sd": np.std(a, ddof=1),
        "half_width": stats.t.interval(0.95, len(a) - 1, scale=stats.sem(a))[1],
        "chance": stats.mannwhitneyu(a, b).statistic / (len(a) * len(b)),
        "best_of_3": np.mean([max(draw) for draw in itertools.product(a, repeat=3)]),
        "t": test.statistic,
        "df": test.df,
        "p_greater": test.pvalue,
        "p_less": stats.ttest_ind(a, b, equal_var=False, alternative="less").pvalue,
    }


def metric(name: str) -> dict[str, Any]:
    gold = RNG.choice(4, 200, p=[0.4, 0.3, 0.2, 0.1]).astype(float)
    if name in ("spearman", "pearson"):
        predicted = (gold + RNG.normal(0, 1, 200)).round(1)
    else:
        predicted = np.where(RNG.random(200) < 0.6, gold, RNG.choice(4, 200))
    error = stats.bootstrap(
        (gold, predicted), METRICS[name], paired=True, vectorized=False, n_resamples=2000, method="percentile", rng=RNG
    ).standard_error
    score = METRICS[name](gold, predicted)
    return {
        "metric": name,
        "gold": list(gold),
        "predicted": list(predicted),
        "score": 100 * score,
        "error": 100 * error,
    }


def contexts(count: int) -> dict[str, Any]:
    """Scores that rise and fall with their contexts, which are of unequal sizes."""
    groups = RNG.permutation(np.repeat(np.arange(count), RNG.integers(1, 8, count)))
    scores = (RNG.normal(50, 20, count)[groups] + RNG.normal(0, 10, len(groups))).round(1)
    fit = OLS(scores, np.ones(len(scores))).fit(cov_type="cluster", cov_kwds={"groups": groups})
    return {"contexts": groups.tolist(), "scores": list(scores), "error": fit.bse[0]}


def plateau(spread: float, score: float, noise: float) -> dict[str, float]:
    depth = stats.exponnorm(spread / noise, scale=noise)
    return {"spread": spread, "score": score, "noise": noise, "density": depth.pdf(-score), "below": depth.sf(-score)}


def kept_failures(rate: float, budget: tuple[int, int, int, int]) -> dict[str, Any]:
    """Over every count of sound runs that each config of the search, and the winner's further seeds, can have."""
    configs, searched, seeds, keep = budget
    runs = [searched] * configs + [seeds - searched]
    outcomes = np.array(list(itertools.product(*(range(count + 1) for count in runs))))
    chances = stats.binom.pmf(outcomes, runs, 1 - rate).prod(axis=1)
    kept = np.maximum(keep - outcomes[:, :-1].max(axis=1) - outcomes[:, -1], 0)
    mean = chances @ kept
    return {"rate": rate, "budget": budget, "mean": mean, "variance": chances @ (kept - mean) ** 2}


def answers() -> list[dict[str, Any]]:
    texts = ["The Cat.", "a  cat", "cat cat", "cat, the dog", "théâtre—the end", "an–a", "A.N. other", "İstanbul"]
    texts += ["istanbul", "1,200", "1200\u00a0cups", "dog\x1ccat", "“the” cat", "then", "ΟΔΟΣ", "οδος"]
    golds = [[text] for text in texts] + [texts[:3], texts[3:8], []]
    return [answer(predicted, gold) for predicted, gold in itertools.product([*texts, "", "the"], golds)]


def answer(predicted: str, golds: list[str]) -> dict[str, Any]:
    """SQuAD 2.0 gives an unanswerable question the one gold answer that is empty."""
    scores = squad({"id": "1", "prediction_text": predicted}, {"id": "1", "answers": {"text": golds or [""]}})
    return {"predicted": predicted, "golds": golds} | {name: float(score) for name, score in scores.items()}


def main() -> None:
    pairs = [([84.0, 85, 86, 87, 88], [83.0, 84, 84, 85, 84])]
    for count, other, shift in [(2, 2, 1.0), (10, 10, 0.0), (4, 20, -3.0), (20, 3, 8.0)]:
        pairs.append((list(RNG.normal(80 + shift, 1, count).round(1)), list(RNG.normal(80, 2, other).round(1))))
    families = [[0.03], [0.01, 0.04, 0.03, 0.005, 0.04], list(RNG.random(8) ** 3)]
    budgets = [(4, 3, 20, 10), (6, 2, 8, 4), (1, 1, 5, 5), (3, 5, 5, 2), (1, 0, 6, 1)]
    cases = {
        "samples": [samples(a, b) for a, b in pairs],
        "holm": [{"p": p, "adjusted": list(multipletests(p, method="holm")[1])} for p in families],
        "metrics": [metric(name) for name in METRICS],
        "contexts": [contexts(count) for count in (30, 100)],
        "answers": answers(),
        "plateau": [plateau(*case) for case in itertools.product([0.25, 4], [-6, -0.5, 1], [0.3, 1])],
        "kept_failures": [kept_failures(*case) for case in itertools.product([0.2, 0.55], budgets)],
    }
    Path(__file__).with_suffix(".json").write_text(json.dumps(cases) + "\n")


if __name__ == "__main__":
    main()
