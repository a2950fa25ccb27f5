"""Checks that `augstudy predict` finds the entities that `transformers` finds with the same tagger.

Usage: check_entities.py AUGSTUDY MODEL CONLLU COUNT, which takes the first COUNT sentences of a CoNLL-U file as text.
"""

import json
import subprocess
import sys
import tempfile
from pathlib import Path

from transformers import pipeline


def main(program: str, model: str, conllu: str, count: str) -> None:
    lines = Path(conllu).read_text().splitlines(keepends=True)
    sentences = [line.removeprefix("# text = ") for line in lines if line.startswith("# text = ")]
    with tempfile.TemporaryDirectory() as folder:
        texts, output = Path(folder) / "texts.txt", Path(folder) / "entities.jsonl"
        texts.write_text("".join(sentences[: int(count)]))
        subprocess.run([program, "predict", texts, "--format", "lines", "--model", model, "-o", output], check=True)
        rows = [json.loads(line) for line in output.read_text().splitlines()]
    tagger = pipeline("token-classification", model=model, aggregation_strategy="first")
    for row in rows:
        ours = [(own["start"], own["end"], own["label"]) for own in row["entities"]]
        theirs = [(own["start"], own["end"], own["entity_group"]) for own in tagger(row["text"])]
        assert ours == theirs, (row["text"], ours, theirs)
    entities = sum(len(row["entities"]) for row in rows)
    assert entities > 0
    print(f"the same {entities} entities in {len(rows)} texts")


if __name__ == "__main__":
    main(*sys.argv[1:])
