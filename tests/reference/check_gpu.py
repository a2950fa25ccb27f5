"""Runs whole commands on a GPU, and sets them against the same commands on the CPU.

Usage: check_gpu.py AUGSTUDY FOLDER [CHECK...], where FOLDER was written by `benches/gpu.py --keep FOLDER`. The checks
are decision, rounds, families, tasks, frozen, saved_model, boba, augmenters and full_card. They can run side by side,
except that full_card needs the card to itself.
"""

import json
import os
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import pyarrow.parquet

AUGSTUDY, FOLDER = sys.argv[1], Path(sys.argv[2])
HERE = Path(__file__).parent.resolve()
SENTENCES = 'dataset = [{ path = "sentences/train.jsonl", test = "sentences/test.jsonl" }]\n'


def augstudy(*arguments: object) -> str:
    """Gives what it said on standard error. Each command has a cache of translations to itself."""
    with tempfile.TemporaryDirectory() as cache:
        command, variables = [AUGSTUDY, *map(str, arguments)], os.environ | {"XDG_CACHE_HOME": cache}
        done = subprocess.run(command, cwd=FOLDER, env=variables, capture_output=True, text=True, check=False)
    assert done.returncode == 0 and "failed their check" not in done.stderr, done.stderr
    return done.stderr


@contextmanager
def results_of(study: str, device: str, *flags: object) -> Iterator[tuple[str, str]]:
    """The folder of the study's results, and what the run said."""
    path = FOLDER / f"check-{os.getpid()}.toml"
    path.write_text('name = "check"\n' + study)
    with tempfile.TemporaryDirectory() as out:
        said = augstudy("run", path.name, "--device", device, "--results", out, "--out", f"{out}/report", *flags)
        yield f"{out}/check", said


def run(study: str, device: str, *flags: object) -> tuple[dict[str, Any], dict[str, list[float]], str]:
    """The trials and their training losses, by key, and what the run said."""
    with results_of(study, device, *flags) as (results, said):
        trials, epochs = (pyarrow.parquet.read_table(f"{results}/{name}.parquet") for name in ["trials", "curves"])
    curves: dict[str, list[float]] = {}
    for epoch in epochs.to_pylist():
        curves.setdefault(epoch["key"], []).append(epoch["loss"])
    assert set(trials["status"].to_pylist()) == {"ok"}, said
    return {trial["key"]: trial for trial in trials.to_pylist()}, curves, said


def compare_with_cpu(name: str, study: str) -> None:
    """In f32 the devices differ only in rounding, since they share their dropout masks."""
    (trials, curves, _), (_, again, _) = run(study, "cuda:0"), run(study, "cuda:0", "--jobs", 1)
    expected = run(study, "cpu")[1]
    assert curves == again and curves.keys() == expected.keys(), f"{name} did not repeat exactly"
    worst = max(abs(a / b - 1) for key in curves for a, b in zip(curves[key], expected[key], strict=True))
    print(f"{name}: {len(trials)} trials repeat exactly, and an epoch's loss is within {worst:.1e} of the CPU's")
    assert worst < 0.01


def check_families() -> None:
    ids = [HERE / "models" / name for name in ["bert", "roberta", "xlm-roberta", "distilbert", "xlnet", "modernbert"]]
    models = ", ".join(
        f'{{ id = "{id}", max_length = 40, precision = "f32" }}' for id in [*ids, "./tiny", "lstm", "cnn"]
    )
    compare_with_cpu(
        "every family",
        f"""{SENTENCES}model = [{models}]
        sizes = [130]
        augmentations = ["none", "eda"]
        protocol = {{ configs = 1, search_seeds = 2, final_seeds = 2, keep = 2 }}
        search = {{ epochs = 3 }}""",
    )


def check_tasks() -> None:
    """A word's tag is its length, and a text's labels are the short words that it has."""
    rows = [json.loads(line) for line in (FOLDER / "sentences" / "train.jsonl").read_text().splitlines()]
    texts = [row["text"].split() for row in rows]
    files = {
        "tags": [{"tokens": words, "tags": [f"LONG{min(len(word), 5)}" for word in words]} for words in texts],
        "sets": [{"text": " ".join(words), "labels": sorted({"a", "the", "of"} & set(words))} for words in texts],
    }
    for name, own in files.items():
        (FOLDER / f"{name}.jsonl").write_text("".join(json.dumps(row) + "\n" for row in own))
    models = [f'{{ id = "{id}", max_length = 40, precision = "f32" }}' for id in ["./tiny", HERE / "models/modernbert"]]
    compare_with_cpu(
        "tagging and multi-label",
        f"""dataset = [{{ path = "tags.jsonl" }}, {{ path = "sets.jsonl" }}]
        model = [{", ".join(models)}]
        sizes = [130]
        augmentations = ["none", "duplicate"]
        protocol = {{ configs = 1, search_seeds = 2, final_seeds = 2, keep = 2 }}
        search = {{ epochs = 3 }}""",
    )


def check_rounds() -> None:
    """Uneven classes, by cross-validation. No arm can stop before round 20, so every run has the same trials."""
    rows = [json.loads(line) for line in (FOLDER / "sentences" / "train.jsonl").read_text().splitlines()]
    uneven = [row for nth, row in enumerate(rows[:200]) if row["label"] == 0 or nth % 4 == 0]
    (FOLDER / "uneven.jsonl").write_text("".join(json.dumps(row) + "\n" for row in uneven))
    compare_with_cpu(
        "rounds with class weights",
        """dataset = [{ path = "uneven.jsonl" }]
        model = [{ id = "./tiny", precision = "f32", batch_size = 16 }]
        sizes = ["full"]
        augmentations = ["none", "eda", "weighted"]
        augmentation.weighted = { method = "none", class_weights = true }
        protocol = { kind = "rounds", configs = 1, search_seeds = 1, max_rounds = 20 }
        search = { epochs = 2 }""",
    )


def check_decision() -> None:
    """In the default precision. One arm adds more sentences with true labels, and one with false ones."""
    rows = [json.loads(line) for line in (FOLDER / "sentences" / "validation.jsonl").read_text().splitlines()]
    for name, own in {"true": rows, "false": [row | {"label": 1 - row["label"]} for row in rows]}.items():
        (FOLDER / f"{name}.jsonl").write_text("".join(json.dumps(row) + "\n" for row in own))
    study = f"""{SENTENCES}model = [{{ id = "./tiny", batch_size = 16 }}]
        sizes = [100]
        augmentations = ["none", "true", "false"]
        augmentation.true = {{ rows = "true.jsonl" }}
        augmentation.false = {{ rows = "false.jsonl" }}
        protocol = {{ kind = "rounds", configs = 1, search_seeds = 1, max_rounds = 60 }}
        search = {{ steps = 100, learning_rate = 6e-4, dropout = 0.1, dose = 4 }}"""
    for device in ["cuda:0", "cpu"]:
        with results_of(study, device) as (results, _):
            summary = json.loads(subprocess.check_output([AUGSTUDY, "summary", results, "--json"]))
        decisions = {own["augmentation"]: own["decision"] for own in summary["comparisons"]}
        print(f"rounds on {device}: {decisions}")
        assert decisions == {"true": "use", "false": "skip"}


def check_frozen() -> None:
    study = f"""{SENTENCES}model = [{{ id = "./tiny", frozen = true }}]
        sizes = [200]
        augmentations = ["none", "eda"]
        protocol = {{ configs = 1, search_seeds = 2, final_seeds = 2, keep = 2 }}"""
    (trials, _, said), expected = run(study, "cuda:0"), run(study, "cpu")[0]
    assert "embeds on the CPU" not in said and all("cuda" in trial["device"] for trial in trials.values()), said
    worst = max(abs(trials[key]["test"] - expected[key]["test"]) for key in expected)
    print(f"a frozen encoder: scores are within {worst:.2f} of the CPU's")
    assert worst <= 0.2


def check_saved_model() -> None:
    study = f"""{SENTENCES}model = [{{ id = "./tiny", precision = "bf16" }}]
        sizes = [200]
        augmentations = ["none"]
        protocol = {{ configs = 1, search_seeds = 1, final_seeds = 1, keep = 1 }}
        search = {{ epochs = 8, learning_rate = 3e-4 }}
        save_best = true"""
    said = run(study, "cuda:0")[2]
    assert "saved " in said and "but its trial scored" not in said, said
    print("a saved model has its trial's scores")


def check_boba() -> None:
    lines = (FOLDER / "questions" / "train.jsonl").read_text().splitlines(keepends=True)
    study = 'model = [{ id = "./tiny", precision = "f32", micro_batch = 4 }]\n'
    for nth, domain in enumerate("abxy"):
        (FOLDER / f"{domain}.jsonl").write_text("".join(lines[60 * nth : 60 * nth + 60]))
        study += f'[[dataset]]\npath = "{domain}.jsonl"\n'
    study += '[boba]\nin_domain = ["a", "b"]\nout_of_domain = ["x", "y"]\nseeds = 1\n'
    compare_with_cpu("BoBA", study + "".join(f"stage{n} = {{ batch_size = 8, epochs = 1 }}\n" for n in range(1, 5)))


def check_augmenters() -> None:
    lines = (FOLDER / "sentences" / "train.jsonl").read_text().splitlines(keepends=True)
    (FOLDER / "few.jsonl").write_text("".join(lines[:40]))
    translators = ["--forward", f"{HERE}/translators/marian", "--backward", f"{HERE}/translators/t5"]
    for method, flags in [("contextual", ["--masked-model", "./tiny"]), ("bt", translators)]:
        rows = []
        for device in ["cpu", "cuda:0"]:
            augstudy("augment", "few.jsonl", "--method", method, *flags, "--device", device, "-o", f"{device}.jsonl")
            rows.append((FOLDER / f"{device}.jsonl").read_text().splitlines())
            (FOLDER / f"{device}.jsonl").unlink()
        same = sum(a == b for a, b in zip(*rows, strict=True))
        print(f"{method}: {same} of {len(rows[0])} rows are the CPU's")
        # Rounding may decide a near tie, and translators multiply in tf32.
        assert same >= 0.8 * len(rows[0]) > 0


def check_full_card() -> None:
    import torch

    study = f"""{SENTENCES}model = [{{ id = "./base", batch_size = 400 }}]
        sizes = ["full"]
        augmentations = ["none"]
        protocol = {{ configs = 1, search_seeds = 3, final_seeds = 3, keep = 3 }}
        search = {{ epochs = 1 }}"""
    # One trial's batch of 400 needs about 6 GB beside its weights.
    held = torch.empty(torch.cuda.mem_get_info()[0] - (6 << 30), dtype=torch.uint8, device="cuda")
    trials, _, said = run(study, "cuda:0", "--jobs", 3)
    del held
    parts = [json.loads(trial["params"]).get("micro_batch") for trial in trials.values()]
    print(f"with 6 GB free: batches of 400 went in parts of {parts}")
    assert "it now runs 1 trial at a time" in said and all(parts), said


if __name__ == "__main__":
    checks = [
        check_decision,
        check_rounds,
        check_families,
        check_tasks,
        check_frozen,
        check_saved_model,
        check_boba,
        check_augmenters,
        check_full_card,
    ]
    by_name = {check.__name__.removeprefix("check_"): check for check in checks}
    for name in sys.argv[3:] or by_name:
        by_name[name]()
