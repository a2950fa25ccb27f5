"""Times DistilBERT's training steps on full windows, in augstudy and in PyTorch, and `score` on SQuAD.

Usage: python3 benches/questions.py [--data DIR], after `cargo build`.

A step is 16 windows of 384 tokens, so PyTorch pads nothing. It has the fused AdamW, and its first step is not counted.
Ours is a whole trial over its steps, with the setting up, the first step and a few predictions. Each runs on one core,
side by side, and then PyTorch runs alone on every core.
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

ROOT = Path(__file__).parents[1]
PROGRAM = os.environ.get("AUGSTUDY", str(ROOT / "target" / "debug" / "augstudy"))
MODEL = "distilbert/distilbert-base-uncased"
BATCH, TOKENS, STEPS = 16, 384, 3
STUDY = f"""
name = "speed"
sizes = ["full"]
augmentations = ["none"]
dataset = [{{ path = "train.jsonl", validation = "validation.jsonl", test = "test.jsonl" }}]
model = [{{ id = "{MODEL}", batch_size = {BATCH} }}]
protocol = {{ configs = 1, search_seeds = 1, final_seeds = 1, keep = 1 }}
search = {{ learning_rate = 3e-5, dropout = 0.1, epochs = 1 }}
"""


def write_questions(path: Path, count: int, words: int) -> None:
    """Each word is a token, and a question with its special tokens takes four more."""
    answers = {"text": [path.stem], "answer_start": [0]}
    contexts = [f"{path.stem} {index}" + " the" * (words - 2) for index in range(count)]
    path.write_text("".join(json.dumps({"question": "why", "context": c, "answers": answers}) + "\n" for c in contexts))


def pytorch(threads: int) -> float:
    import torch
    import transformers

    torch.set_num_threads(threads)
    transformers.logging.set_verbosity_error()
    model = transformers.AutoModelForQuestionAnswering.from_pretrained(MODEL).train()
    optimiser = torch.optim.AdamW(model.parameters(), lr=3e-5, weight_decay=0, fused=True)
    ids, places, seconds = torch.randint(1000, 20_000, (BATCH, TOKENS)), torch.full((BATCH,), 3), []
    for _ in range(STEPS):
        started = time.perf_counter()
        model(input_ids=ids, start_positions=places, end_positions=places).loss.backward()
        optimiser.step()
        optimiser.zero_grad()
        seconds.append(time.perf_counter() - started)
    return min(seconds[1:])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, default=ROOT.parent / "shared" / "data")
    data, cores = parser.parse_args().data, len(os.sched_getaffinity(0))
    with tempfile.TemporaryDirectory() as folder:
        gold, predictions = data / "squad/dev-v1.1.json.gz", data / "predictions/squad-dev-v1.1.bert-ensemble.json"
        started = time.perf_counter()
        command = [PROGRAM, "score", str(gold), "--predictions", str(predictions), "--out", folder]
        subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
        print(f"`score` on SQuAD dev, with its report: {time.perf_counter() - started:.2f} s")

        for name, count, words in [("train", BATCH * STEPS, TOKENS - 4), ("validation", 2, 2), ("test", 2, 2)]:
            write_questions(Path(folder, f"{name}.jsonl"), count, words)
        Path(folder, "speed.toml").write_text(STUDY)
        command = [PROGRAM, "run", "speed.toml", "--device", "cpu", "--jobs", "1"]
        ours = subprocess.Popen(command, cwd=folder, stdout=subprocess.DEVNULL)
        alone = pytorch(1)
        if ours.wait() != 0:
            sys.exit("augstudy failed")
        trial = pyarrow.parquet.read_table(f"{folder}/results/speed/trials.parquet").to_pylist()[0]
    if trial["steps"] != STEPS:
        sys.exit("a context took more than one window")
    print("| Step | Seconds | Core-seconds |\n| --- | --: | --: |")
    rows = [("augstudy", trial["seconds"] / STEPS, 1), ("PyTorch", alone, 1), ("PyTorch", pytorch(cores), cores)]
    for name, seconds, threads in rows:
        print(f"| {name}, {threads} of {cores} cores | {seconds:.1f} | {seconds * threads:.1f} |")


if __name__ == "__main__":
    main()
