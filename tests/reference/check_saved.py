"""Saves a model of each family for each task, and checks that `transformers` predicts what `augstudy predict` does.

Usage: check_saved.py AUGSTUDY [MODEL...]. Without models, it takes the small ones beside this file.
"""

import json
import subprocess
import sys
import tempfile
from pathlib import Path

import torch
import transformers

FAMILIES = ["bert", "distilbert", "roberta", "xlm-roberta", "xlnet", "modernbert"]
STUDY = """name = "{task}"
sizes = ["full"]
augmentations = ["none"]
save_best = true
dataset = [{{ name = "data", path = "{task}.jsonl" }}]
model = [{{ id = "{model}", name = "model", batch_size = 8 }}]
protocol = {{ configs = 1, search_seeds = 1, final_seeds = 1, keep = 1 }}
search = {{ epochs = 2, learning_rate = 1e-3 }}
"""
THINGS, VERDICTS = ["film", "plot", "story", "music", "cafe\u0301"], ["good", "bad", "thin"]


def row(task, index):
    """Some texts have outer spaces, a Windows line end, or an accent apart from its letter."""
    thing, verdict = THINGS[index % 5], VERDICTS[index % 3]
    words = ["The", thing, "is", verdict, "at", str(index)]
    text = ["{}", " {}\n", "{}\r\nThe  end"][index % 3].format(" ".join(words))
    return {
        "classes": {"text": text, "label": verdict},
        "pairs": {"text": text, "text_b": f"It was {VERDICTS[index % 2]}", "label": str(index % 3 == index % 2)},
        "values": {"text": text, "label": index % 3 + index / 100},
        "labels": {"text": text, "labels": [verdict, thing][: 1 + index % 2]},
        "tags": {"tokens": words, "tags": ["O", "B-THING", "O", "B-VERDICT", "O", "B-HOUR"]},
        "answers": {
            "id": str(index),
            "question": f"{THINGS[index % 4]}?",
            "context": " ".join(words),
            "answers": {"text": [verdict], "answer_start": [" ".join(words).index(verdict)]},
        },
    }[task]


def agrees(task, model, tokenizer, given, said):
    if task == "tags":
        inputs = tokenizer(given["tokens"], is_split_into_words=True, return_tensors="pt")
        tags, words = model(**inputs).logits[0].argmax(1).tolist(), inputs.word_ids()
        return [model.config.id2label[tags[words.index(word)]] for word in range(len(given["tokens"]))] == said["tags"]
    if task == "answers":
        inputs = tokenizer(given["question"], given["context"], return_tensors="pt", return_offsets_mapping=True)
        offsets, output = inputs.pop("offset_mapping")[0], model(**inputs)
        context = [token for token, side in enumerate(inputs.sequence_ids()) if side == 1]
        spans = [(start, end) for start in context for end in context if start <= end < start + 30]
        start, end = max(spans, key=lambda span: output.start_logits[0, span[0]] + output.end_logits[0, span[1]])
        return given["context"][offsets[start][0] : offsets[end][1]].strip() == said["Predicted"].strip()
    # The second row of the batch is longer, so the first is padded.
    sides = [[given[key], given[key] + " and more" * 3] for key in ("text", "text_b") if key in given]
    logits = model(**tokenizer(*sides, padding=True, truncation=True, return_tensors="pt")).logits[0]
    if task == "values":
        return abs(logits[0] - said["label"]) < 1e-3
    if task == "labels":
        theirs = dict(zip(model.config.id2label.values(), logits.sigmoid().tolist(), strict=True))
        return all(abs(theirs[name] - ours) < 1e-4 for name, ours in said["probabilities"].items())
    return abs(logits.softmax(0)[model.config.label2id[said["label"]]] - said["probability"]) < 1e-4


def check(folder, source, task):
    rows, saved = [row(task, index) for index in range(60)], f"results/{task}/checkpoints/model/data/full/none"
    (folder / f"{task}.jsonl").write_text("".join(json.dumps(one) + "\n" for one in rows))
    (folder / "study.toml").write_text(STUDY.format(task=task, model=source))
    for line in ["run study.toml", f"predict {task}.jsonl --model {saved} -o said.jsonl"]:
        done = subprocess.run([Path(sys.argv[1]).resolve(), *line.split()], cwd=folder, capture_output=True, text=True)
        assert done.returncode == 0 and "but its trial scored" not in done.stderr, done.stderr
    kind = {"tags": "TokenClassification", "answers": "QuestionAnswering"}.get(task, "SequenceClassification")
    model, loading = getattr(transformers, f"AutoModelFor{kind}").from_pretrained(
        folder / saved, output_loading_info=True
    )
    assert not any(loading.values()), loading
    tokenizer = transformers.AutoTokenizer.from_pretrained(folder / saved)
    said = [json.loads(line) for line in (folder / "said.jsonl").read_text().splitlines()]
    differing = [one for one, ours in zip(rows, said, strict=True) if not agrees(task, model, tokenizer, one, ours)]
    print(f"{Path(source).name}, {task}: {len(differing)} of {len(rows)} differ", *differing[:1])
    return not differing


def main():
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    torch.set_grad_enabled(False)
    outcomes = []
    for source in sys.argv[2:] or [Path(__file__).resolve().parent / "models" / family for family in FAMILIES]:
        with tempfile.TemporaryDirectory() as folder:
            outcomes += [
                check(Path(folder), source, task) for task in "classes pairs values labels tags answers".split()
            ]
    sys.exit(not all(outcomes))


if __name__ == "__main__":
    main()
