"""Times `inspect`, `augment`, `import`, `report` and a study of many rounds, each at two sizes.

Usage: python3 benches/scale.py, after `cargo build`. The rows are synthetic, and exist only to be timed.
"""

import itertools
import json
import os
import random
import subprocess
import sys
import tempfile
import time
from pathlib import Path

BINARIES = Path(os.environ.get("CARGO_TARGET_DIR", Path(__file__).parents[1] / "target")) / "debug"


def measure(folder: str, program: str, *arguments: str) -> tuple[float, float]:
    """Seconds, and peak resident memory in MB."""
    started = time.perf_counter()
    process = subprocess.Popen(
        [BINARIES / program, *arguments], cwd=folder, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL
    )
    _, status, usage = os.wait4(process.pid, 0)
    if status != 0:
        sys.exit(f"{program} failed")
    return time.perf_counter() - started, usage.ru_maxrss / 1024


def write_texts(path: Path, rows: int) -> None:
    words = [f"word{index}" for index in range(5000)]
    with path.open("w") as file:
        file.write("text,label\n")
        file.writelines(f"{' '.join(random.choices(words, k=15))},{row % 2}\n" for row in range(rows))


def write_trials(path: Path, datasets: int) -> int:
    """The paper's grid, with this many datasets. In each cell, up to 40% of the runs fail."""
    slots = [*itertools.product(range(30), range(3)), *((0, seed) for seed in range(3, 20))]
    cells = list(itertools.product("abc", range(datasets), [500, 1000, 2000, 3000, "full"], ["none", "eda", "bt"]))
    with path.open("w") as file:
        file.write("model,dataset,size,augmentation,config,seed,validation,test\n")
        for (cell, failing), (config, seed) in itertools.product([(c, random.uniform(0, 0.4)) for c in cells], slots):
            # Config 0 must win its search, since only it has the final seeds.
            failed = (config > 0 or seed >= 3) and random.random() < failing
            scores = [round(random.gauss(50 if failed else 85 if config == 0 else 80, 1), 1) for _ in range(2)]
            file.write(",".join(map(str, [*cell, config, seed, *scores])) + "\n")
    return len(cells) * len(slots)


def write_rounds(folder: Path, rounds: int) -> None:
    """A study whose trials take no time and whose scores are noise, so that it runs to its last round."""
    (folder / "few.csv").write_text("text,label\n" + "".join(f"text {row},{row % 2}\n" for row in range(400)))
    (folder / "uneven.csv").write_text("text,label\n" + "".join(f"test {row},{row % 5 // 4}\n" for row in range(100)))
    (folder / "rounds.toml").write_text(f"""name = "rounds-{rounds}"
sizes = [8]
augmentations = ["none", "aeda"]
augmentation.aeda.seed = 5
protocol = {{ kind = "rounds", configs = 1, search_seeds = 1, max_rounds = {rounds}, margin = 0.0001 }}
search = {{ epochs = 1, dose = 1, learning_rate = 1e-5 }}
dataset = [{{ path = "few.csv", test = "uneven.csv" }}]
model = [{{ id = "{Path(__file__).resolve().parents[1] / "tests/reference/models/bert"}" }}]
""")


def main() -> None:
    random.seed(1)
    print("| Work | Seconds | Peak MB |\n| --- | --: | --: |")
    with tempfile.TemporaryDirectory() as folder:
        for rows in (100_000, 1_000_000):
            write_texts(path := Path(folder, "texts.csv"), rows)
            seconds, megabytes = measure(folder, "augstudy", "inspect", path.name)
            print(f"| `inspect`, {rows:,} rows ({path.stat().st_size >> 20} MB) | {seconds:.1f} | {megabytes:.0f} |")
        write_texts(path, 100_000)
        for dose in (10, 100):
            line = f"augment {path.name} --method duplicate --dose {dose} -o more.csv"
            seconds, megabytes = measure(folder, "augstudy", *line.split())
            print(f"| `augment`, {dose * 100_000:,} new rows | {seconds:.1f} | {megabytes:.0f} |")
        for rounds in (200, 2000):
            write_rounds(Path(folder), rounds)
            seconds, megabytes = measure(folder, "augstudy", "run", "rounds.toml", "--jobs", "1")
            asking = [str(BINARIES / "augstudy"), "summary", f"results/rounds-{rounds}", "--json"]
            ran = json.loads(subprocess.check_output(asking, cwd=folder))["comparisons"][0]["rounds"]
            print(f"| `run`, {ran:,} rounds of trials that take no time | {seconds:.1f} | {megabytes:.0f} |")
        for datasets in (6, 60):
            trials, name = write_trials(Path(folder, "trials.csv"), datasets), str(datasets)
            first = measure(folder, "augstudy", "import", "trials.csv", "--name", name)
            second = measure(folder, "report", f"results/{name}")
            seconds, megabytes = first[0] + second[0], max(first[1], second[1])
            print(f"| `import` and `report`, {trials:,} trials | {seconds:.1f} | {megabytes:.0f} |")


if __name__ == "__main__":
    main()
