"""Checks the decisions of the protocol `rounds` on real training, search included.

Usage: python3 benches/rounds.py DATA_DIR CHECK [STUDIES], with pandas and pyarrow.

    real        an arm that adds 50 real questions to 100 of TREC gets "use" in at least 9 of 10, and never "skip"
    null        an arm that adds nothing to them gets "use" in at most 2 of 20
    length      on five small datasets, twice the steps that the search chose gain at most 1.5 points on the test file
    level       on 20 files of 150 rows, the baseline's interval covers its score on 1,000 other rows in at least 17,
                with a mean half-width under 12 points
    quickstart  the quickstart is decided within 3 minutes and 1 GB
    saved       a study of 452 support messages ends within 15 minutes with advice, and a model whose card's interval
                covers its score on the test file, or says why it may not

All use BERT-tiny with the settings of `run --data`, except that `level` has one recipe and ten rounds.
Fewer studies show their figures, and pass or fail nothing.
"""

import csv
import json
import os
import random
import resource
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Any

import pandas

AUGSTUDY = os.environ.get("AUGSTUDY", str(Path(__file__).parents[1] / "target/debug/augstudy"))
MODEL = 'model = [{ id = "google/bert_uncased_L-2_H-128_A-2", batch_size = 16, precision = "bf16" }]\n'
SMALL = ["trec", "sst2", "intents", "emotions", "entities"]

Row = Sequence[str]
TINY_STUDY = ["--model", "google/bert_uncased_L-2_H-128_A-2"]
TINY_NAME = "train-bert_uncased_L-2_H-128_A-2"


def write(path: Path, header: Row, rows: Iterable[Row]) -> None:
    with path.open("w", newline="") as file:
        csv.writer(file).writerows([header, *rows])


def trec(data: Path, seed: int) -> list[Row]:
    """The distinct questions with their coarse classes, shuffled."""
    pairs = (line.split(" ", 1) for line in (data / "trec/train_5500.label").read_text("latin-1").splitlines())
    rows: list[Row] = list({text: label.split(":")[0] for label, text in pairs}.items())
    return random.Random(seed).sample(rows, len(rows))


def run(folder: Path, name: str, *arguments: str) -> dict[str, Any]:
    """Runs a study, and gives its summary."""
    subprocess.run([AUGSTUDY, "run", *arguments], cwd=folder, check=True, capture_output=True)
    answer = dict(json.loads(subprocess.check_output([AUGSTUDY, "summary", f"results/{name}", "--json"], cwd=folder)))
    for one in answer["comparisons"]:
        interval = "" if one["ci_low"] is None else f" ({one['ci_low']:+.2f} to {one['ci_high']:+.2f})"
        gain = f"{one['difference']:+.2f}{interval}"
        print(f"  {one['augmentation']}: {one['decision']} after {one['rounds']} rounds, {gain}")
    return answer


def study(folder: Path, name: str, seed: int, settings: str) -> dict[str, Any]:
    (folder / f"{name}.toml").write_text(f'name = "{name}"\nseed = {seed}\n{MODEL}{settings}')
    return run(folder, name, f"{name}.toml")


def trials(folder: Path, name: str) -> pandas.DataFrame:
    return pandas.read_parquet(folder / f"results/{name}/trials.parquet")


def on_100_questions(data: Path, folder: Path, seed: int, arm: str) -> str:
    """Each question of the study has a partner of its class, which is in none of the study's splits."""
    rows = trec(data, seed)
    classes = [[row for row in rows if row[1] == label] for label in sorted({row[1] for row in rows})]
    pairs = [pair for own in classes for pair in zip(own[::2], own[1::2], strict=False)]
    write(folder / "half.csv", ["text", "label"], [first for first, _ in pairs])
    write(folder / "more.csv", ["source_text", "text"], [(first[0], second[0]) for first, second in pairs])
    settings = f"""sizes = [100]
dataset = [{{ path = "half.csv", metric = "accuracy", split = {{ validation = 500, test = 1000 }} }}]
augmentations = ["none", "arm"]
augmentation.arm = {arm}
search = {{ learning_rate = [6e-4, 1.2e-3], dose = 0.5 }}
protocol = {{ kind = "rounds", configs = 4 }}
"""
    return str(study(folder, "trec", seed, settings)["comparisons"][0]["decision"])


def real(data: Path, folder: Path, seed: int) -> str:
    return on_100_questions(data, folder, seed, '{ rows = "more.csv" }')


def null(data: Path, folder: Path, seed: int) -> str:
    return on_100_questions(data, folder, seed, '{ method = "none", seed = 7 }')


def length(data: Path, folder: Path, number: int) -> float:
    """The recipe that `run --data` chooses trains on as many examples as a fold leaves, and then for twice as long."""
    name = SMALL[number - 1]
    train, test = (next((data / "small" / name).glob(f"{part}.*")) for part in ("train", "test"))
    subprocess.run(
        [AUGSTUDY, "run", "--data", train, *TINY_STUDY, "--until", "search"],
        cwd=folder,
        check=True,
        capture_output=True,
    )
    # The middle three digits of a config count the draws of the dose, which is tuned at the chosen recipe.
    recipe = trials(folder, TINY_NAME).query("config // 1000 % 1000 > 0").iloc[0]
    everything = json.loads((folder / "results" / TINY_NAME / "manifest.json").read_text())["study"]["setup"][
        "datasets"
    ][0]
    steps = int(recipe["steps"])
    settings = f"""sizes = ["full"]
dataset = [{{ path = "{train}", test = "{test}", metric = "{recipe["metric"]}" }}]
split = {{ validation = {everything["train"] // 5} }}
augmentations = ["none", "longer"]
augmentation.longer = {{ method = "none", search = {{ steps = {2 * steps} }} }}
search = {{ learning_rate = {recipe["learning_rate"]}, dropout = {recipe["dropout"]}, steps = {steps} }}
protocol = {{ kind = "rounds", configs = 1, search_seeds = 1, max_rounds = 3 }}
"""
    short, long = (cell["mean"] for cell in study(folder, "length", 1, settings)["cells"])
    print(f"  {name}: {short:.2f} at {steps} steps, and {long:.2f} at twice those")
    return float(long - short)


def level(data: Path, folder: Path, seed: int) -> tuple[bool, float]:
    """The other rows are a further test set, so the very models of the rounds are scored on them."""
    rows = trec(data, seed)
    write(folder / "few.csv", ["text", "label"], rows[:150])
    write(folder / "other.csv", ["text", "label"], rows[150:1150])
    settings = """sizes = ["full"]
dataset = [{ path = "few.csv", metric = "accuracy", domains = { other = "other.csv" } }]
augmentations = ["none", "eda"]
search = { learning_rate = [6e-4, 1.2e-3], dose = 1 }
protocol = { kind = "rounds", configs = 1, max_rounds = 10 }
"""
    cell = study(folder, "level", seed, settings)["cells"][0]
    scores = pandas.read_parquet(folder / "results/level/scores.parquet").query(
        "domain == 'other' and metric == 'accuracy'"
    )
    other = scores.merge(trials(folder, "level").query("augmentation == 'none'"), on="key")["value"].mean()
    print(f"  {cell['ci_low']:.1f} to {cell['ci_high']:.1f}, and {other:.1f} on the other rows")
    return bool(cell["ci_low"] <= other <= cell["ci_high"]), (cell["ci_high"] - cell["ci_low"]) / 2


def quickstart(_: Path, folder: Path, __: int) -> bool:
    started = time.monotonic()
    found = run(folder, "quickstart")["comparisons"]
    seconds, kibibytes = time.monotonic() - started, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss
    print(f"  {seconds:.0f} s, {kibibytes / 1024:.0f} MiB")
    return seconds <= 180 and kibibytes * 1024 < 1e9 and all(one["decision"] != "undecided" for one in found)


def saved(data: Path, folder: Path, _: int) -> bool:
    train, test = (str(data / f"small/intents/{part}.jsonl") for part in ("train", "test"))
    started = time.monotonic()
    answer = run(folder, TINY_NAME, "--data", train, *TINY_STUDY, "--minutes", "15", "--save", "model")
    seconds = time.monotonic() - started
    predict = [AUGSTUDY, "predict", test, "--model", "model", "-o", "labelled.jsonl"]
    subprocess.run(predict, cwd=folder, check=True, capture_output=True)
    gold, said = (pandas.read_json(path, lines=True)["label"] for path in (test, folder / "labelled.jsonl"))
    f1 = [2 * ((gold == own) & (said == own)).sum() / ((gold == own).sum() + (said == own).sum()) for own in set(gold)]
    recipe, score = json.loads((folder / "model/augstudy-recipe.json").read_text()), 100 * sum(f1) / len(f1)
    (low, high), card = recipe["expected_interval"], (folder / "model/README.md").read_text()
    print(f"{card}\n  {seconds:.0f} s; the card expects {low:.1f} to {high:.1f}, and the macro-F1 is {score:.1f}")
    has_advice = bool(answer["advice"]) and all(one["rounds"] >= 20 for one in answer["comparisons"])
    return has_advice and recipe["metric"] == "macro_f1" and (low <= score <= high or "other shares" in card)


def covers_closely(found: list[tuple[bool, float]]) -> bool:
    covered, half_width = sum(covers for covers, _ in found), sum(half for _, half in found) / len(found)
    print(f"{covered} of {len(found)} intervals cover the score, with a mean half-width of {half_width:.1f}")
    return covered >= 17 and half_width < 12


# Each check, with the number of its studies and what must hold of their outcomes.
CHECKS: dict[str, tuple[Callable[[Path, Path, int], Any], int, Callable[[Any], bool]]] = {
    "real": (real, 10, lambda decisions: decisions.count("use") >= 9 and "skip" not in decisions),
    "null": (null, 20, lambda decisions: decisions.count("use") <= 2),
    "length": (length, len(SMALL), lambda gains: max(gains) <= 1.5),
    "level": (level, 20, covers_closely),
    "quickstart": (quickstart, 1, all),
    "saved": (saved, 1, all),
}


def main() -> None:
    data, name, *given = sys.argv[1:]
    check, usual, holds = CHECKS[name]
    found: list[Any] = []
    count = int(given[0]) if given else usual
    for number in range(1, count + 1):
        with tempfile.TemporaryDirectory() as folder:
            found.append(check(Path(data).resolve(), Path(folder), number))
        print(f"{name}, study {number}: {found[-1]}", flush=True)
    sys.exit(not holds(found) and count == usual)


if __name__ == "__main__":
    main()
