"""Checks that `transformers` loads a model that `save_best` wrote, and predicts what `augstudy predict` did.

Usage: check_saved.py MODEL_FOLDER PREDICTIONS.jsonl
"""

import json
import sys
from pathlib import Path

import torch
import transformers


def main():
    model, loading = transformers.AutoModelForSequenceClassification.from_pretrained(
        sys.argv[1], output_loading_info=True
    )
    assert not any(loading.values()), loading
    rows = [json.loads(line) for line in Path(sys.argv[2]).read_text().splitlines()]
    tokenizer = transformers.AutoTokenizer.from_pretrained(sys.argv[1])
    inputs = tokenizer([row["text"].strip() for row in rows], padding=True, truncation=True, return_tensors="pt")
    with torch.no_grad():
        probabilities = model(**inputs).logits.softmax(1)
    for row, found in zip(rows, probabilities, strict=True):
        assert abs(found[model.config.label2id[row["label"]]] - row["probability"]) < 1e-4, (row, found)
    print(f"{type(model).__name__} agrees on {len(rows)} texts")


if __name__ == "__main__":
    main()
