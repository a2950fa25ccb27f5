"""Measures the error browser for 100,000 questions, and how a report's time grows with the number of configs.

Usage: python3 benches/reports.py, after `cargo build`. The data is synthetic, and exists only to be measured. It fails
if the browser takes 500 MB to build, if one of its files has 10 MB, or if four times the configs take over six times as
long.
"""

import itertools
import json
import os
import random
import subprocess
import sys
import tempfile
from pathlib import Path

BINARIES = Path(os.environ.get("CARGO_TARGET_DIR", Path(__file__).parents[1] / "target")) / "debug"
QUESTIONS = 100_000


def measure(folder: Path, program: str, *arguments: str) -> tuple[float, float]:
    """CPU seconds, and peak resident memory in MB."""
    process = subprocess.Popen([BINARIES / program, *arguments], cwd=folder, stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    if status != 0:
        sys.exit(f"{program} failed")
    return usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024


def write_questions(folder: Path) -> None:
    """As in SQuAD, a context has 120 words and five questions. Every prediction is wrong, which is the worst case."""
    vocabulary = [f"w{index}" for index in range(20_000)]
    with (folder / "gold.jsonl").open("w") as gold, (folder / "mine.csv").open("w") as predictions:
        predictions.write("Id,Predicted\n")
        for first in range(0, QUESTIONS, 5):
            words = random.sample(vocabulary, 120)
            for number, place in enumerate(random.sample(range(115), 5), first):
                start = sum(len(word) + 1 for word in words[:place])
                answers = {"text": [" ".join(words[place : place + 3])], "answer_start": [start]}
                question = f"What {' '.join(random.choices(words, k=9))}?"
                record = {"id": str(number), "context": " ".join(words), "question": question, "answers": answers}
                gold.write(json.dumps(record) + "\n")
                predictions.write(f"{number},{random.choice(words)}\n")


def write_trials(path: Path, configs: int) -> None:
    with path.open("w") as file:
        file.write("augmentation,config,seed,learning_rate,validation,test\n")
        for arm, config in itertools.product(["none", "eda"], range(configs)):
            rate, quality = 10 ** random.uniform(-5, -3), random.gauss(80, 2)
            for seed in range(3):
                file.write(f"{arm},{config},{seed},{rate},{random.gauss(quality, 1)},{random.gauss(quality, 1)}\n")


def main() -> None:
    random.seed(1)
    print("| Work | CPU seconds | Peak MB |\n| --- | --: | --: |")
    with tempfile.TemporaryDirectory() as name:
        write_questions(folder := Path(name))
        seconds, peak = measure(folder, "augstudy", "score", "gold.jsonl", "--predictions", "mine.csv")
        print(f"| `score`, {QUESTIONS:,} wrong answers | {seconds:.1f} | {peak:.0f} |")
        report = folder / "reports" / "mine-scores"
        sizes = [path.stat().st_size / 1e6 for path in [report / "errors.html", *(report / "errors").iterdir()]]
        times = []
        for configs in (500, 2000, 8000):
            write_trials(folder / "trials.csv", configs)
            measure(folder, "augstudy", "import", "trials.csv", "--name", str(configs))
            seconds, megabytes = measure(folder, "report", f"results/{configs}")
            print(f"| `report`, {configs:,} configs for each of two arms | {seconds:.1f} | {megabytes:.0f} |")
            times.append(seconds)
    print(f"\nerrors.html has {sizes[0]:.1f} MB. Its {len(sizes) - 1} further parts have {sum(sizes[1:]):.0f} MB.")
    if peak >= 500 or max(sizes) >= 10 or any(more > 6 * fewer for fewer, more in itertools.pairwise(times)):
        sys.exit("a limit was exceeded")


if __name__ == "__main__":
    main()
