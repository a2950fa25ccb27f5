"""Times DistilBERT's training steps on full windows, in augstudy and in PyTorch, and `score` on SQuAD.

Usage: python3 benches/questions.py [--data DIR] [--windows N] [--steps N] [--precision P], after `cargo build`.

A step is 16 windows of 384 tokens, so PyTorch pads nothing. It has the fused AdamW, and its fastest step after the
first is counted. Ours is a whole trial over its steps, with the setting up, the first step and a few predictions. Each
runs on one core, side by side, and then each runs alone on every core. On a processor with AVX-512 BF16, all this is
repeated with `precision = "bf16"`, beside PyTorch under its autocast. It is an error if our loss depends on the cores.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import pyarrow.parquet
from trials import CORES, HAS_BF16, one_core_each

ROOT = Path(__file__).parents[1]
PROGRAM = os.environ.get("AUGSTUDY", str(ROOT / "target" / "debug" / "augstudy"))
MODEL = "distilbert/distilbert-base-uncased"
TOKENS = 384
STUDY = """
name = "speed"
sizes = ["full"]
augmentations = ["none"]
dataset = [{{ path = "train.jsonl", validation = "validation.jsonl", test = "test.jsonl" }}]
model = [{{ id = "{model}", batch_size = {windows}, precision = "{precision}" }}]
protocol = {{ configs = 1, search_seeds = 1, final_seeds = 1, keep = 1 }}
search = {{ learning_rate = 3e-5, dropout = 0.1, epochs = 1 }}
"""


def write_questions(path: Path, count: int, words: int) -> None:
    """Each word is a token, and a question with its special tokens takes four more."""
    answers = {"text": [path.stem], "answer_start": [0]}
    contexts = [f"{path.stem} {index}" + " the" * (words - 2) for index in range(count)]
    path.write_text("".join(json.dumps({"question": "why", "context": c, "answers": answers}) + "\n" for c in contexts))


def augstudy(folder: Path, steps: int) -> tuple[float, list[float]]:
    """The seconds of a step, and the training loss."""
    with tempfile.TemporaryDirectory() as out:
        command = [PROGRAM, "run", "speed.toml", "--device", "cpu", "--jobs", "1", "--results", out, "--until", "final"]
        subprocess.run(command, cwd=folder, check=True, stdout=subprocess.DEVNULL)
        trial = pyarrow.parquet.read_table(f"{out}/speed/trials.parquet").to_pylist()[0]
        losses = pyarrow.parquet.read_table(f"{out}/speed/curves.parquet")["loss"].to_pylist()
    if trial["steps"] != steps:
        sys.exit("a context took more than one window")
    return trial["seconds"] / steps, losses


def pytorch(threads: int, windows: int, steps: int, precision: str) -> float:
    """The seconds of a step. A process of its own keeps PyTorch's threads to the cores of the caller."""
    command = [sys.executable, __file__, "--worker", json.dumps([threads, windows, steps, precision])]
    return float(subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout)


def pytorch_worker(threads: int, windows: int, steps: int, precision: str) -> None:
    import torch
    import transformers

    torch.set_num_threads(threads)
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    model = transformers.AutoModelForQuestionAnswering.from_pretrained(MODEL).train()
    optimiser = torch.optim.AdamW(model.parameters(), lr=3e-5, weight_decay=0, fused=True)
    ids, places, seconds = torch.randint(1000, 20_000, (windows, TOKENS)), torch.full((windows,), 3), []
    for _ in range(steps):
        started = time.perf_counter()
        with torch.autocast("cpu", torch.bfloat16, enabled=precision == "bf16"):
            loss = model(input_ids=ids, start_positions=places, end_positions=places).loss
        loss.backward()
        optimiser.step()
        optimiser.zero_grad()
        seconds.append(time.perf_counter() - started)
    print(min(seconds[1:]))


def print_steps(folder: Path, windows: int, steps: int, precision: str) -> None:
    (folder / "speed.toml").write_text(STUDY.format(model=MODEL, windows=windows, precision=precision))
    with one_core_each(min(2, CORES)) as pool:
        ours, theirs = pool.submit(augstudy, folder, steps), pool.submit(pytorch, 1, windows, steps, precision)
    (one, loss), (every, same_loss) = ours.result(), augstudy(folder, steps)
    if loss != same_loss:
        sys.exit(f"the loss on {CORES} cores is not that on one")
    rows = [("augstudy", one, every), ("PyTorch", theirs.result(), pytorch(CORES, windows, steps, precision))]
    for name, slow, fast in rows:
        print(f"| {name}, {precision} | {slow:.2f} | {fast:.2f} | {slow / fast:.2f} |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, default=ROOT.parent / "shared" / "data")
    parser.add_argument("--windows", type=int, default=16, help="in a step; fewer give a quicker look")
    parser.add_argument("--steps", type=int, default=3, help="at least 2")
    precisions = ["f32", "bf16"] if HAS_BF16 else ["f32"]
    parser.add_argument("--precision", choices=precisions, help="only this one")
    parser.add_argument("--worker", type=json.loads, help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    if arguments.worker:
        pytorch_worker(*arguments.worker)
        return
    data, windows, steps = arguments.data, arguments.windows, arguments.steps
    if windows < 1 or steps < 2:
        parser.error("it takes at least one window and two steps")
    with tempfile.TemporaryDirectory() as folder:
        gold, predictions = data / "squad/dev-v1.1.json.gz", data / "predictions/squad-dev-v1.1.bert-ensemble.json"
        started = time.perf_counter()
        command = [PROGRAM, "score", str(gold), "--predictions", str(predictions), "--out", folder]
        subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
        print(f"`score` on SQuAD dev, with its report: {time.perf_counter() - started:.2f} s")

        for name, count, words in [("train", windows * steps, TOKENS - 4), ("validation", 2, 2), ("test", 2, 2)]:
            write_questions(Path(folder, f"{name}.jsonl"), count, words)
        print(f"| Step | Seconds on one core | On {CORES} | Ratio |\n| --- | --: | --: | --: |")
        for precision in [arguments.precision] if arguments.precision else precisions:
            print_steps(Path(folder), windows, steps, precision)


if __name__ == "__main__":
    main()
