"""Checks the decisions of the protocol `rounds` on real training, search included.

Usage: python3 benches/rounds.py DATA_DIR CHECK [STUDIES], with pandas and pyarrow.

    null        an arm that adds nothing, on 100 examples of TREC; "use" in at most 2 of 40 studies
    null-folds  the same by cross-validation of 600-row samples of TREC
    doubled     an arm that doubles 100 examples with further real ones; "use" in at least 9 of 10
    coverage    cross-validation's interval for EDA covers its gain on 3,000 other rows of TREC in at least 34 of 40
    quickstart  the quickstart decides every comparison within 3 minutes and 1 GB, on at least 9 of 10 seeds
    datasets    `run --data --minutes 15` on 2,000 rows of six datasets decides three quarters of the comparisons
    uneven      600 rows of TREC with a class at 4% end within 15 minutes with advice, scores by class and a saved model

The first four use the CNN. A smaller count of studies shows its figures, and passes or fails nothing.
"""

import csv
import gzip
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
CNN = """model = [{ id = "cnn", batch_size = 16 }]
search = { learning_rate = [2e-3, 8e-3], epochs = [3, 6], dose = 1 }
"""
ROUNDS = 'protocol = { kind = "rounds", configs = 4, search_seeds = 1 }\n'
NULL_ARM = 'augmentations = ["none", "again"]\naugmentation.again = { method = "none", seed = 7 }\n'

Row = Sequence[str]
Comparison = dict[str, Any]


def write(path: Path, header: Row, rows: Iterable[Row]) -> None:
    with path.open("w", newline="") as file:
        csv.writer(file).writerows([header, *rows])


def labelled_lines(path: Path) -> list[Row]:
    """Distinct texts with their labels, from lines that start with the label."""
    pairs = (line.split(" ", 1) for line in path.read_text("latin-1").splitlines())
    return list({text: label.split(":")[0] for label, text in pairs}.items())


def sample(rows: Sequence[Row], count: int, seed: int) -> list[Row]:
    return random.Random(seed).sample(list(rows), count)


def summary(folder: Path, name: str) -> dict[str, Any]:
    return dict(json.loads(subprocess.check_output([AUGSTUDY, "summary", f"results/{name}", "--json"], cwd=folder)))


def comparisons(folder: Path, name: str, *arguments: str) -> list[Comparison]:
    """Runs a study, and gives its comparisons with the baseline."""
    subprocess.run([AUGSTUDY, "run", *arguments], cwd=folder, check=True, capture_output=True)
    answer = summary(folder, name)
    if not answer["advice"]:
        sys.exit(f"{name} ended without advice")
    found = [one for one in answer["comparisons"] if one["baseline"] == "none"]
    for one in found:
        interval = f"{one['difference']:+.2f} ({one['ci_low']:+.2f} to {one['ci_high']:+.2f})"
        print(f"  {name}, {one['augmentation']}: {one['decision']} after {one['rounds']} rounds, {interval}")
    return found


def study(folder: Path, name: str, seed: int, settings: str) -> list[Comparison]:
    (folder / f"{name}.toml").write_text(f'name = "{name}"\nseed = {seed}\n{settings}')
    return comparisons(folder, name, f"{name}.toml")


def sst2(data: Path) -> list[Row]:
    return labelled_lines(data / "sst2/stsa.binary.train")


def trec(data: Path) -> list[Row]:
    """Its texts are short, and so are its trials. The class ABBR is too rare for five folds of 600 rows."""
    return [row for row in labelled_lines(data / "trec/train_5500.label") if row[1] != "ABBR"]


def null(data: Path, folder: Path, seed: int) -> bool:
    """On 100 examples of SST-2 the CNN is at times no better than the commonest class, and nothing could be used."""
    write(folder / "all.csv", ["text", "label"], trec(data))
    settings = f'sizes = [100]\ndataset = [{{ path = "all.csv" }}]\n{CNN}{ROUNDS}{NULL_ARM}'
    return bool(study(folder, "null", seed, settings)[0]["decision"] != "use")


def null_folds(data: Path, folder: Path, seed: int) -> bool:
    write(folder / "few.csv", ["text", "label"], sample(trec(data), 600, seed))
    settings = f'sizes = ["full"]\ndataset = [{{ path = "few.csv" }}]\n{CNN}{ROUNDS}{NULL_ARM}'
    return bool(study(folder, "null", seed, settings)[0]["decision"] != "use")


def doubled(data: Path, folder: Path, seed: int) -> bool:
    """Each row of the study has a partner of its class, which is in none of the study's splits.

    The search is the default one. The other checks' few epochs would end before a model has learnt its further rows.
    """
    rows = sst2(data)
    rows = sample(rows, len(rows), seed)
    classes = [[row for row in rows if row[1] == label] for label in "01"]
    pairs = [pair for own in classes for pair in zip(own[::2], own[1::2], strict=False)]
    write(folder / "half.csv", ["text", "label"], [first for first, _ in pairs])
    write(folder / "more.csv", ["source_text", "text"], [(first[0], second[0]) for first, second in pairs])
    settings = """sizes = [100]
dataset = [{ path = "half.csv", split = { validation = 500, test = 1500 } }]
augmentations = ["none", "more"]
augmentation.more = { rows = "more.csv" }
model = [{ id = "cnn", batch_size = 16 }]
search = { dose = 1 }
protocol = { kind = "rounds" }
"""
    return bool(study(folder, "doubled", seed, settings)[0]["decision"] == "use")


def coverage(data: Path, folder: Path, seed: int) -> bool:
    """The other rows are a further test set, so the very models of the rounds are scored on them."""
    rows = sample(trec(data), 3600, seed)
    write(folder / "few.csv", ["text", "label"], rows[:600])
    write(folder / "other.csv", ["text", "label"], rows[600:])
    settings = f"""sizes = ["full"]
dataset = [{{ path = "few.csv", domains = {{ other = "other.csv" }} }}]
augmentations = ["none", "eda"]
{CNN}{ROUNDS}"""
    [comparison] = study(folder, "coverage", seed, settings)
    trials, scores = (pandas.read_parquet(folder / f"results/coverage/{name}.parquet") for name in ("trials", "scores"))
    other = scores.query("domain == 'other' and metric == 'accuracy'").merge(trials, on="key")
    means = other[other["repeat"] <= comparison["rounds"]].groupby(["augmentation", "config"]).value.mean()
    gain = means["eda"].max() - means["none"].max()
    print(f"  on the other rows: {gain:+.2f}")
    return bool(comparison["ci_low"] <= gain <= comparison["ci_high"])


def quickstart(_: Path, folder: Path, seed: int) -> bool:
    """This is the study of `augstudy run`, whose seed is 1."""
    settings = f"""sizes = [100]
dataset = [{{ name = "wordnet-topics" }}]
model = [{{ id = "google/bert_uncased_L-2_H-128_A-2", batch_size = 16 }}]
search = {{ learning_rate = [6e-4, 1.2e-3], epochs = [8, 12], dose = [1, 2] }}
{ROUNDS}"""
    started = time.monotonic()
    found = study(folder, "quickstart", seed, settings)
    seconds, kibibytes = time.monotonic() - started, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss
    print(f"  {seconds:.0f} s, {kibibytes / 1024:.0f} MiB")
    return seconds <= 180 and kibibytes * 1024 < 1e9 and all(one["decision"] != "undecided" for one in found)


def uneven(data: Path, folder: Path, seed: int) -> bool:
    """The study has no limit of time, and the 15 minutes include the training of the saved model."""
    rare = [row for row in labelled_lines(data / "trec/train_5500.label") if row[1] == "ABBR"]
    common = sample(trec(data), 1576, seed)
    write(folder / "few.csv", ["text", "label"], sample(sample(rare, 24, seed) + common[:576], 600, seed))
    new = pandas.DataFrame(common[576:], columns=["text", "label"])
    new[["text"]].to_csv(folder / "new.csv", index=False)
    started = time.monotonic()
    comparisons(folder, "few", "--data", "few.csv", "--save", "model")
    seconds = time.monotonic() - started
    predict = [AUGSTUDY, "predict", "new.csv", "--model", "model", "-o", "labelled.csv"]
    subprocess.run(predict, cwd=folder, check=True, capture_output=True)
    accuracy = (pandas.read_csv(folder / "labelled.csv")["label"] == new["label"]).mean()
    print(f"  {seconds:.0f} s; the saved model labels {accuracy:.1%} of {len(new)} other rows rightly")
    has_classes = all(len(cell["classes"]) == 6 for cell in summary(folder, "few")["cells"])
    return seconds <= 900 and has_classes and bool(accuracy > new["label"].value_counts(normalize=True).max())


def paper_datasets(data: Path) -> dict[str, tuple[Row, list[Row]]]:
    def by_file(*names: str) -> list[Row]:
        files = ((name, (data / name).read_text("cp1252", errors="replace")) for name in names)
        return [(line, Path(name).name) for name, text in files for line in text.split("\n") if line]

    single, pair = ["text", "label"], ["sentence1", "sentence2", "label"]
    stsb = [line.split("\t")[-3:] for line in (data / "stsb/train.tsv").read_text().split("\n")[1:] if line]
    mnli = map(json.loads, gzip.decompress((data / "mnli/train.sample.jsonl.gz").read_bytes()).splitlines())
    return {
        "sst2": (single, sst2(data)),
        "subj": (single, by_file("subj/quote.tok.gt9.5000", "subj/plot.tok.gt9.5000")),
        "rt": (single, by_file("rt/rt-polarity.pos", "rt/rt-polarity.neg")),
        "trec": (single, labelled_lines(data / "trec/train_5500.label")),
        "stsb": (pair, list(stsb)),
        "mnli": (pair, [(row["sentence1"], row["sentence2"], row["gold_label"]) for row in mnli]),
    }


def datasets(data: Path, count: int) -> None:
    decided = []
    for name, (header, rows) in list(paper_datasets(data).items())[:count]:
        with tempfile.TemporaryDirectory() as folder:
            write(Path(folder, f"{name}.csv"), header, sample(rows, 2000, 1))
            found = comparisons(Path(folder), name, "--data", f"{name}.csv", "--minutes", "15")
        decided += [one["decision"] != "undecided" for one in found]
    print(f"{sum(decided)} of {len(decided)} comparisons were decided")
    sys.exit(count >= 6 and sum(decided) < 0.75 * len(decided))


# Each check, with the studies that must pass it and the studies that it runs.
CHECKS: dict[str, tuple[Callable[[Path, Path, int], bool], int, int]] = {
    "null": (null, 38, 40),
    "null-folds": (null_folds, 38, 40),
    "doubled": (doubled, 9, 10),
    "coverage": (coverage, 34, 40),
    "quickstart": (quickstart, 9, 10),
    "uneven": (uneven, 1, 1),
}


def main() -> None:
    data, name, *given = sys.argv[1:]
    if name == "datasets":
        return datasets(Path(data), int(given[0]) if given else 6)
    check, needed, usual = CHECKS[name]
    count, passed = int(given[0]) if given else usual, 0
    for seed in range(1, count + 1):
        with tempfile.TemporaryDirectory() as folder:
            passed += check(Path(data), Path(folder), seed)
        print(f"{name}: {passed} of {seed} studies passed", flush=True)
    sys.exit(count == usual and passed < needed)


if __name__ == "__main__":
    main()
