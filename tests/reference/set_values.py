"""Has scikit-learn and seqeval score seeded random sets of labels and sequences of tags, for set_values.json."""

import json
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
from seqeval import metrics as seqeval  # type: ignore[import-untyped]
from sklearn.metrics import f1_score  # type: ignore[import-untyped]

RNG = np.random.default_rng(20)
Metric = Callable[[list[Any], list[Any]], float]


def scored(metric: Metric, gold: list[Any], predicted: list[Any]) -> dict[str, float]:
    """The score in points, and its standard error from leaving out each example in turn."""
    count = len(gold)
    without = [100 * metric(gold[:at] + gold[at + 1 :], predicted[:at] + predicted[at + 1 :]) for at in range(count)]
    return {"score": 100 * metric(gold, predicted), "jackknife_error": float(np.sqrt((count - 1) * np.var(without)))}


def labels(count: int, shares: list[float], noise: float) -> dict[str, Any]:
    gold = RNG.random((count, len(shares))) < shares
    predicted = gold ^ (RNG.random(gold.shape) < noise * np.sign(shares))
    named = np.flatnonzero((gold | predicted).any(axis=0))

    def average(kind: str) -> Metric:
        return lambda a, b: float(f1_score(np.array(a), np.array(b), average=kind, labels=named))

    examples = [[np.flatnonzero(row).tolist() for row in both] for both in zip(gold, predicted, strict=True)]
    return {"examples": examples} | {kind: scored(average(kind), list(gold), list(predicted)) for kind in KINDS}


def tags(count: int, letters: str, noise: float) -> dict[str, Any]:
    """The tags are drawn independently, so most sequences are malformed."""
    names = ["O"] * 4 + [f"{letter}-{kind}" for letter in letters for kind in "XY"]
    gold = [RNG.choice(names, RNG.integers(1, 9)).tolist() for _ in range(count)]
    predicted = [[str(RNG.choice(names)) if RNG.random() < noise else tag for tag in own] for own in gold]
    scores = {"f1": scored(seqeval.f1_score, gold, predicted)}
    scores["accuracy"] = scored(seqeval.accuracy_score, gold, predicted)
    return {"examples": list(zip(gold, predicted, strict=True))} | scores


KINDS = ["micro", "macro"]

if __name__ == "__main__":
    cases = {
        "labels": [labels(40, shares, noise) for shares in ([0.5, 0.2], [0.6, 0, 0.3, 0.15]) for noise in (0.1, 0.4)],
        "tags": [tags(40, letters, noise) for letters in ("I", "BI", "BIES") for noise in (0.1, 0.5)],
    }
    Path(__file__).with_suffix(".json").write_text(json.dumps(cases, separators=(",", ":")) + "\n")
