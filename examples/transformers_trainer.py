"""A trainer for `--trainer`: any model of `transformers`, for classes, labels, values and tags.

augstudy run --data reviews.csv --trainer "python3 examples/transformers_trainer.py microsoft/deberta-v3-small"

`--lora RANK` trains low-rank adapters alone, and needs `pip install peft`. A study file may search `learning_rate`,
`batch_size`, and `epochs` or `steps`.
"""

import argparse
import json
import math
import sys
from typing import Any

import torch
import transformers

parser = argparse.ArgumentParser()
parser.add_argument("model")
parser.add_argument("--lora", type=int, metavar="RANK")
arguments = parser.parse_args()
# Standard output is for answers alone, whatever a library prints.
answers, sys.stdout = sys.stdout, sys.stderr
transformers.logging.set_verbosity_error()
device = "cuda" if torch.cuda.is_available() else "cpu"
tokenizer = transformers.AutoTokenizer.from_pretrained(arguments.model, add_prefix_space=True)
tokenizer.pad_token = tokenizer.pad_token or tokenizer.eos_token
PROBLEMS = {"classification": "single_label_classification", "multi_label": "multi_label_classification"}
Row = dict[str, Any]


def load(task: str, labels: list[str]) -> Any:
    if task == "qa":
        sys.exit("This example has no model for questions.")
    kind = "Token" if task == "tagging" else "Sequence"
    model = getattr(transformers, f"AutoModelFor{kind}Classification").from_pretrained(
        arguments.model,
        id2label=dict(enumerate(labels or ["value"])),
        problem_type=PROBLEMS.get(task),
        pad_token_id=tokenizer.pad_token_id,
        ignore_mismatched_sizes=True,
        dtype=torch.float32,
    )
    if arguments.lora:
        import peft

        head = "TOKEN_CLS" if task == "tagging" else "SEQ_CLS"
        layers = {"target_modules": "all-linear", "exclude_modules": ["classifier", "score"]}
        model = peft.get_peft_model(model, peft.LoraConfig(r=arguments.lora, task_type=head, **layers))
    return model.to(device)


def encode(task: str, rows: list[Row]) -> Any:
    texts = [row["text"].split(" ") if task == "tagging" else row["text"] for row in rows]
    seconds = [row["text_b"] for row in rows] if rows[0]["text_b"] is not None else None
    options = {"padding": True, "truncation": True, "max_length": 256, "return_tensors": "pt"}
    return tokenizer(texts, seconds, is_split_into_words=task == "tagging", **options).to(device)


def first_tokens(batch: Any, nth: int) -> dict[int, int]:
    """For each word of a text, the place of its first token."""
    return {word: place for place, word in reversed(list(enumerate(batch.word_ids(nth)))) if word is not None}


def targets(task: str, labels: list[str], rows: list[Row], batch: Any) -> torch.Tensor:
    if task == "classification":
        return torch.tensor([labels.index(row["label"]) for row in rows])
    if task == "multi_label":
        return torch.tensor([[float(name in row["label"]) for name in labels] for row in rows])
    if task == "regression":
        return torch.tensor([float(row["label"]) for row in rows])
    tags = torch.full(batch["input_ids"].shape, -100)
    for nth, row in enumerate(rows):
        for word, place in first_tokens(batch, nth).items():
            tags[nth, place] = labels.index(row["label"][word])
    return tags


def epoch(weights: torch.Tensor) -> list[int]:
    """Rows in a random order, each as often on average as its weight says."""
    shuffled = torch.randperm(len(weights))
    ends = (weights[shuffled].double().cumsum(0) + torch.rand(1)).long()
    drawn = shuffled.repeat_interleave(ends.diff(prepend=torch.zeros(1, dtype=torch.long)))
    return list(drawn[torch.randperm(len(drawn))].tolist())


def train(model: Any, trial: Row) -> None:
    rows, params = trial["train"], trial["params"]
    weights, size = torch.tensor([row["weight"] for row in rows]), params.get("batch_size", 16)
    # Added rows share their example's weight, so every arm takes the same steps.
    steps = params.get("steps") or params.get("epochs", 10) * math.ceil(float(weights.sum()) / size)
    optimizer = torch.optim.Adam(model.parameters(), params.get("learning_rate", 5e-4 if arguments.lora else 5e-5))
    schedule = torch.optim.lr_scheduler.ExponentialLR(optimizer, 0.1 ** (1 / steps))
    order: list[int] = []
    model.train()
    for step in range(steps):
        if len(order) < size:
            order += epoch(weights)
        chosen, order = [rows[place] for place in order[:size]], order[size:]
        batch = encode(trial["task"], chosen)
        loss = model(**batch, labels=targets(trial["task"], trial["labels"], chosen, batch).to(device)).loss
        loss.backward()
        optimizer.step()
        optimizer.zero_grad()
        schedule.step()
        # The study takes a long silence for a hang.
        print(f"step {step + 1} of {steps}: loss {loss.item():.3f}", file=sys.stderr)
    model.eval()


def predict(model: Any, task: str, labels: list[str], rows: list[Row]) -> list[Any]:
    batch = encode(task, rows)
    with torch.no_grad():
        logits = model(**batch).logits.cpu()
    if task == "classification":
        return [labels[best] for best in logits.argmax(-1)]
    if task == "multi_label":
        return [[name for name, logit in zip(labels, own, strict=True) if logit > 0] for own in logits]
    if task == "regression":
        return list(logits[:, 0].tolist())
    # A word that was cut off, or has no token, gets the tag of the text's first token.
    places = [first_tokens(batch, nth) for nth in range(len(rows))]
    return [
        [labels[own[first.get(word, 0)].argmax()] for word in range(len(row["text"].split(" ")))]
        for row, own, first in zip(rows, logits, places, strict=True)
    ]


for line in sys.stdin:
    trial = json.loads(line)
    transformers.set_seed(trial["seed"])
    model = load(trial["task"], trial["labels"])
    train(model, trial)
    if trial["save"]:
        (model.merge_and_unload() if arguments.lora else model).save_pretrained(trial["save"])
        tokenizer.save_pretrained(trial["save"])
    batches = [trial["predict"][start : start + 64] for start in range(0, len(trial["predict"]), 64)]
    predictions = [one for rows in batches for one in predict(model, trial["task"], trial["labels"], rows)]
    print(json.dumps({"predictions": predictions}), file=answers, flush=True)
