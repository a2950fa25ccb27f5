"""Has the programs of a release make the files that later versions must still read.

    python3 tests/release/make.py COMMIT FOLDER_OF_ITS_PROGRAMS

It writes tests/release/COMMIT.tar.gz. An archive keeps the results' own .gitignore files from hiding their checkpoints.
"""

import gzip
import io
import json
import os
import shutil
import signal
import subprocess
import sys
import tarfile
import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path

HERE = Path(__file__).resolve().parent

# This augmenter counts its calls, of which a trial makes one. At call STOP_AT it kills the run that started it.
COPY = """echo >> calls
if [ "$(wc -l < calls)" -eq "${STOP_AT:-0}" ]; then kill -9 "$PPID"; fi
cat
"""
LABELS = """
dataset = [{ path = "texts.csv" }]
model = [{ id = "models/bert", batch_size = 8 }]
search = { learning_rate = [1e-3, 1e-2], epochs = [1, 3], dose = 1 }
"""
BOBA = """
dataset = [{ path = "a.jsonl" }, { path = "x.jsonl" }, { path = "y.jsonl" }]
model = [{ id = "models/distilbert", max_length = 32 }]
qa = { overlap = 6 }

[boba]
in_domain = ["a"]
out_of_domain = ["x", "y"]
seeds = 1
variants = ["baseline", "boba"]
""" + "".join(f"stage{n} = {{ batch_size = 8, learning_rate = 1e-2, epochs = 2 }}\n" for n in range(1, 5))
STUDIES = {
    "labels": """sizes = [20, "full"]
augmentations = ["none", "duplicate", "eda"]
protocol = { configs = 2, search_seeds = 1, final_seeds = 3, keep = 2, repeats = 2 }"""
    + LABELS,
    "halving": """sizes = [20]
augmentations = ["none", "aeda"]
protocol = { configs = 6, search_seeds = 2, final_seeds = 3, keep = 2, search = "halving" }"""
    + LABELS,
    "questions": """sizes = ["full"]
augmentations = ["none", "eda"]
protocol = { configs = 2, search_seeds = 1, final_seeds = 2, keep = 2 }
dataset = [{ path = "a.jsonl" }]
model = [{ id = "models/distilbert", max_length = 32 }]
qa = { overlap = 6 }
search = { learning_rate = [1e-3, 1e-2], epochs = 2 }
""",
    "boba": BOBA,
    "half-boba": BOBA,
    "half": """sizes = [20]
augmentations = ["none", "eda", "copy"]
augmentation.copy = { command = "exec sh copy.sh" }
protocol = { configs = 3, search_seeds = 2, final_seeds = 6, keep = 3 }"""
    + LABELS,
}
# The release 8e80f2c added rounds. The arm `own` has a recipe that is not the baseline's, and `half` has default arms.
ROUNDS = {
    "rounds": """sizes = [40]
augmentations = ["none", "eda", "own"]
augmentation.own = { method = "aeda", search = { learning_rate = 4e-3, epochs = 5 } }
protocol = { kind = "rounds", configs = 3, search_seeds = 1, max_rounds = 24, margin = 10 }"""
    + LABELS,
    "half": """sizes = [20]
protocol = { kind = "rounds", configs = 2, search_seeds = 1, max_rounds = 2 }
dataset = [{ path = "texts.csv" }]
model = [{ id = "cnn" }]
""",
    "killed": """sizes = [20]
augmentations = ["none", "copy"]
augmentation.copy = { command = "exec sh copy.sh" }
protocol = { kind = "rounds", configs = 2, search_seeds = 1, max_rounds = 6 }"""
    + LABELS,
}


def write_inputs(folder: Path) -> None:
    things, words = ["film", "plot", "story", "music", "acting"], [["good", "fine"], ["bad", "dull"]]
    texts = [
        f"The {things[n % 5]} was {words[n % 2][n // 2 % 2]} on {n},{['pos', 'neg'][(n + (n % 7 == 0)) % 2]}\n"
        for n in range(100)
    ]
    (folder / "texts.csv").write_text("text,label\n" + "".join(texts))
    for domain, answer in [("a", "cat"), ("x", "coast"), ("y", "morning")]:
        with (folder / f"{domain}.jsonl").open("w") as file:
            for n in range(30):
                before = "the plot was " * (n % 3)
                answers = {"text": [answer], "answer_start": [len(before)]}
                context = f"{before}{answer} and {domain}{n}"
                print(
                    json.dumps({"id": f"{domain}{n}", "context": context, "question": "a?", "answers": answers}),
                    file=file,
                )
    (folder / "answers.json").write_text(json.dumps({f"a{n}": ["cat", "cat and", "plot"][n % 3] for n in range(30)}))
    trials = [
        f"{['none', 'eda'][n // 9]},{n // 3 % 3},{n % 3},0.{70 + n * 7 % 11},0.{70 + n * 5 % 13}\n" for n in range(18)
    ]
    (folder / "trials.csv").write_text("augmentation,config,seed,validation,test\n" + "".join(trials))
    (folder / "copy.sh").write_text(COPY)


def write_studies(folder: Path, studies: dict[str, str]) -> None:
    for name, study in studies.items():
        (folder / f"{name}.toml").write_text(f'name = "{name}"\n{study}')


def run_program(programs: Path, line: str, status: int = 0, *, cwd: Path, stop_at: int = 0) -> str:
    program, *arguments = line.split()
    environment = os.environ | {"STOP_AT": str(stop_at), "HF_HUB_OFFLINE": "1"}
    done = subprocess.run([programs / program, *arguments], cwd=cwd, env=environment, capture_output=True, text=True)
    if done.returncode != status:
        sys.exit(f"{line} ended with {done.returncode}:\n{done.stderr}")
    return done.stdout


def check_out(commit: str, shipped: list[str], models: list[str], folder: Path) -> None:
    shipped = shipped + [f"tests/reference/models/{name}" for name in models]
    archive = subprocess.run(["git", "archive", commit, *shipped], cwd=HERE.parents[1], capture_output=True, check=True)
    subprocess.run(["tar", "-x"], input=archive.stdout, cwd=folder, check=True)
    (folder / "tests/reference/models").rename(folder / "models")
    shutil.rmtree(folder / "tests")
    for path in folder.glob("models/*/expected.safetensors"):
        path.unlink()
    write_inputs(folder)


def write_summaries(run: Callable[..., str], folder: Path) -> None:
    (folder / "summaries").mkdir()
    for results in sorted((folder / "results").iterdir()):
        (folder / f"summaries/{results.name}.json").write_text(run(f"augstudy summary {results} --json"))


def make_17f358b(run: Callable[..., str], folder: Path) -> None:
    check_out("17f358b", ["studies", "results/longpre2020", "results/boba-poster"], ["bert", "distilbert"], folder)
    write_studies(folder, STUDIES)
    for name in ["labels", "halving", "questions", "boba"]:
        run(f"augstudy run {name}.toml --jobs 1")
    shutil.rmtree(folder / "results/boba/checkpoints")
    run("augstudy import trials.csv --name imported --keep 2")
    run("augstudy import trials.csv --name rmse --set metric=rmse")
    run("augstudy score a.jsonl --predictions answers.json --name scored --json")
    shutil.rmtree(folder / "reports")
    run("report results/imported")
    write_summaries(run, folder)

    # The search is in the Parquet files, and some of the final seeds are only in a journal.
    run("augstudy run half.toml --jobs 1 --results unfinished --until search")
    (folder / "calls").unlink()
    run("augstudy run half.toml --jobs 1 --results unfinished", -signal.SIGKILL, stop_at=4)
    (folder / "calls").unlink()
    run("augstudy run half-boba.toml --jobs 1 --results unfinished --until stage2")
    with tempfile.TemporaryDirectory() as scratch:
        copy = shutil.copytree(folder, Path(scratch, "copy"))
        done = json.loads(run("augstudy plan half.toml --results unfinished --json", cwd=copy))["done"]
        (copy / "calls").unlink(missing_ok=True)
        run("augstudy run half.toml --jobs 1 --results unfinished", cwd=copy)
        calls = len((copy / "calls").read_text().splitlines())
    (folder / "half.json").write_text(json.dumps({"done": done, "calls_to_finish": calls}))


def make_8e80f2c(run: Callable[..., str], folder: Path) -> None:
    check_out("8e80f2c", ["studies"], ["bert"], folder)
    write_studies(folder, ROUNDS | {"labels": STUDIES["labels"]})
    with (folder / "texts.csv").open("a") as file:
        file.writelines(f"The film was good on {n} again,pos\n" for n in range(0, 40, 10))
    run("augstudy run labels.toml --jobs 1")
    run("augstudy run rounds.toml --jobs 1 --save saved")
    run("augstudy predict texts.csv --model saved -o predicted.jsonl")
    write_summaries(run, folder)

    run("augstudy run half.toml --jobs 1 --results unfinished")
    (folder / "half.toml").write_text((folder / "half.toml").read_text().replace("max_rounds = 2", "max_rounds = 4"))
    run("augstudy run killed.toml --jobs 1 --results unfinished", -signal.SIGKILL, stop_at=7)
    run("augstudy run --data texts.csv --model models/bert --jobs 1 --results unfinished --until search")
    shutil.rmtree(folder / "reports")


RELEASES = {"17f358b": make_17f358b, "8e80f2c": make_8e80f2c}


def pack(folder: Path, archive: Path) -> None:
    packed = io.BytesIO()
    with tarfile.open(fileobj=packed, mode="w") as tar:
        for path in sorted(path for path in folder.rglob("*") if path.is_file()):
            entry = tarfile.TarInfo(str(path.relative_to(folder)))
            entry.size = path.stat().st_size
            tar.addfile(entry, io.BytesIO(path.read_bytes()))
    archive.write_bytes(gzip.compress(packed.getvalue(), mtime=0))


if __name__ == "__main__":
    if len(sys.argv) != 3 or sys.argv[1] not in RELEASES:
        sys.exit(__doc__)
    with tempfile.TemporaryDirectory() as made:
        RELEASES[sys.argv[1]](partial(run_program, Path(sys.argv[2]).resolve(), cwd=Path(made)), Path(made))
        pack(Path(made), HERE / f"{sys.argv[1]}.tar.gz")
