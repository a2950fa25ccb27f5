"""Trains a tagger of parts of speech in augstudy and in `transformers`, and prints a Markdown table.

Usage: python3 benches/tagging.py [--data DIR] [--model MODEL] [--sentences N] [--seeds N], after `cargo build`.

Both sides train on the first sentences of UD English EWT with one recipe, on one core, and tag its test set. A word is
tagged at its first token. `transformers` pads each batch to its longest sentence, uses the fused AdamW, and evaluates
in order of length. Loading the model and tokenising are outside its time. The script fails unless the accuracies are
within a point of each other and augstudy is at least three times as fast.
"""

import argparse
import gzip
import json
import os
import random
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

import pyarrow.parquet
import torch
import transformers

ROOT = Path(__file__).parents[1]
AUGSTUDY = os.environ.get("AUGSTUDY", str(ROOT / "target" / "debug" / "augstudy"))
BATCH, EPOCHS, LEARNING_RATE, MAX_LENGTH = 32, 2, 5e-4, 512
NO_TAG = -100

Sentence = tuple[list[str], list[str]]
# A trial's seconds and its test accuracy.
Outcome = tuple[float, float]


def read(path: Path) -> list[Sentence]:
    """The distinct sentences of a CoNLL-U file, as words and tags."""
    text = (gzip.decompress(path.read_bytes()) if path.suffix == ".gz" else path.read_bytes()).decode()
    blocks = [[line.split("\t") for line in block.split("\n")] for block in text.strip().split("\n\n")]
    sentences = [[fields for fields in block if fields[0].isdigit()] for block in blocks]
    pairs = [([fields[1] for fields in rows], [fields[3] for fields in rows]) for rows in sentences]
    return list({identity(words): (words, tags) for words, tags in pairs}.values())


def identity(words: list[str]) -> str:
    return "".join(filter(str.isalnum, "".join(words).lower()))


def augstudy(model: str, splits: dict[str, list[Sentence]], seeds: int) -> list[Outcome]:
    with tempfile.TemporaryDirectory() as folder:
        for name, sentences in splits.items():
            lines = [json.dumps({"tokens": words, "tags": tags}) + "\n" for words, tags in sentences]
            Path(folder, f"{name}.jsonl").write_text("".join(lines))
        Path(folder, "study.toml").write_text(f"""
            name = "speed"
            sizes = ["full"]
            augmentations = ["none"]
            split = {{ pool = 20000 }}
            dataset = [{{ path = "train.jsonl", validation = "validation.jsonl", test = "test.jsonl" }}]
            model = [{{ id = "{model}", batch_size = {BATCH}, max_length = {MAX_LENGTH}, schedule = "linear" }}]
            protocol = {{ configs = 1, search_seeds = {seeds}, final_seeds = {seeds}, keep = {seeds} }}
            search = {{ learning_rate = {LEARNING_RATE}, dropout = 0.1, epochs = {EPOCHS} }}
        """)
        command = [AUGSTUDY, "run", "study.toml", "--device", "cpu", "--jobs", "1", "--until", "final"]
        subprocess.run(command, cwd=folder, check=True, stdout=subprocess.DEVNULL)
        trials = pyarrow.parquet.read_table(f"{folder}/results/speed/trials.parquet").to_pydict()
    assert set(trials["examples"]) == {len(splits["train"])}, "the two sides must train on the same sentences"
    return list(zip(trials["seconds"], trials["test"], strict=True))


def peer(model: str, splits: dict[str, list[Sentence]], seeds: int) -> list[Outcome]:
    tokenizer: Any = transformers.AutoTokenizer.from_pretrained(model)
    names = sorted({tag for _, tags in splits["train"] for tag in tags})

    def encode(sentence: Sentence) -> tuple[torch.Tensor, torch.Tensor]:
        encoding = tokenizer(sentence[0], is_split_into_words=True)
        words = encoding.word_ids()
        starts = [word if word != before else None for before, word in zip([None, *words], words, strict=False)]
        tags = [NO_TAG if word is None else names.index(sentence[1][word]) for word in starts]
        return torch.tensor(encoding["input_ids"]), torch.tensor(tags)

    def batches(rows: list[tuple[torch.Tensor, torch.Tensor]]) -> list[dict[str, torch.Tensor]]:
        pad, padded = torch.nn.utils.rnn.pad_sequence, []
        for start in range(0, len(rows), BATCH):
            own_ids, own_tags = zip(*rows[start : start + BATCH], strict=True)
            ids = pad(own_ids, batch_first=True, padding_value=tokenizer.pad_token_id)
            labels = pad(own_tags, batch_first=True, padding_value=NO_TAG)
            padded.append({"input_ids": ids, "attention_mask": ids != tokenizer.pad_token_id, "labels": labels})
        return padded

    train, validation, test = ([encode(sentence) for sentence in sentences] for sentences in splits.values())

    def trial(seed: int) -> Outcome:
        transformers.set_seed(seed)
        network = transformers.AutoModelForTokenClassification.from_pretrained(model, num_labels=len(names)).train()
        started = time.perf_counter()
        optimiser = torch.optim.AdamW(network.parameters(), lr=LEARNING_RATE, weight_decay=0, fused=True)
        schedule = torch.optim.lr_scheduler.LinearLR(optimiser, 1, 0, EPOCHS * -(-len(train) // BATCH))
        for _ in range(EPOCHS):
            for batch in batches(random.sample(train, len(train))):
                network(**batch).loss.backward()
                optimiser.step()
                optimiser.zero_grad()
                schedule.step()
        network.eval()
        with torch.inference_mode():
            for part in (validation, test):
                ordered = batches(sorted(part, key=lambda row: len(row[0])))
                right = sum(int((network(**batch).logits.argmax(2) == batch["labels"]).sum()) for batch in ordered)
        return time.perf_counter() - started, 100 * right / sum(len(words) for words, _ in splits["test"])

    return [trial(seed) for seed in range(seeds)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, default=ROOT.parent / "shared" / "data")
    parser.add_argument("--model", default="google/bert_uncased_L-2_H-128_A-2", help="a hub id or an absolute path")
    parser.add_argument("--sentences", type=int, help="to train on; the default is all")
    parser.add_argument("--seeds", type=int, default=2)
    arguments = parser.parse_args()
    os.sched_setaffinity(0, {min(os.sched_getaffinity(0))})
    torch.set_num_threads(1)
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()

    # augstudy would drop a sentence that is also held out, so neither side is given one.
    files, seen = {"test": "test.conllu", "validation": "dev.conllu", "train": "train.conllu.gz"}, set()
    splits: dict[str, list[Sentence]] = {}
    for name, file in files.items():
        own = [pair for pair in read(arguments.data / "ud-ewt" / f"en_ewt-ud-{file}") if identity(pair[0]) not in seen]
        seen |= {identity(words) for words, _ in own}
        splits = {name: own[: arguments.sentences] if name == "train" else own} | splits

    print("| Trainer | Seconds a trial | Test accuracy |\n| --- | --: | --: |")
    means = []
    for name, side in [("augstudy", augstudy), ("transformers", peer)]:
        means.append(
            [statistics.mean(own) for own in zip(*side(arguments.model, splits, arguments.seeds), strict=True)]
        )
        print(f"| {name} | {means[-1][0]:.1f} | {means[-1][1]:.2f} |", flush=True)
    (seconds, accuracy), (peer_seconds, peer_accuracy) = means
    print(f"\nOn {len(splits['train']):,} sentences, augstudy is {peer_seconds / seconds:.1f} times as fast.")
    sys.exit(abs(accuracy - peer_accuracy) > 1 or peer_seconds < 3 * seconds)


if __name__ == "__main__":
    main()
