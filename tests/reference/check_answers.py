"""Holds `augstudy predict` to `transformers` on questions, with the same windows.

check_answers.py AUGSTUDY MODEL FILE:COUNT...   COUNT questions, from all over each SQuAD file
"""

import gzip
import json
import subprocess
import sys
import tempfile
from pathlib import Path

import torch
import transformers

OVERLAP, LONGEST = 128, 30


def sample(argument):
    path, count = argument.rsplit(":", 1)
    raw = Path(path).read_bytes()
    articles = json.loads(gzip.decompress(raw) if path.endswith(".gz") else raw)["data"]
    questions = [
        {"id": asked["id"], "question": asked["question"], "context": paragraph["context"], "answers": []}
        for article in articles
        for paragraph in article["paragraphs"]
        for asked in paragraph["qas"]
    ]
    return questions[:: len(questions) // int(count)][: int(count)]


@torch.inference_mode()
def answer(model, tokenizer, question, context):
    asked = tokenizer(question.strip(), add_special_tokens=False)["input_ids"][:64]
    read = tokenizer(context, add_special_tokens=False, return_offsets_mapping=True, verbose=False)
    width = getattr(model.config, "augstudy_max_length", 384) - len(asked) - 3
    opening, separator = tokenizer.convert_tokens_to_ids(["[CLS]", "[SEP]"])
    best, start = (float("-inf"), ""), 0
    while True:
        part, offsets = read["input_ids"][start : start + width], read["offset_mapping"][start : start + width]
        inputs = {"input_ids": torch.tensor([[opening, *asked, separator, *part, separator]])}
        if model.config.model_type == "bert":
            inputs["token_type_ids"] = torch.tensor([[0] * (len(asked) + 2) + [1] * (len(part) + 1)])
        output, within = model(**inputs), slice(len(asked) + 2, -1)
        scores = output.start_logits[0, within, None] + output.end_logits[0, None, within]
        scores[torch.ones_like(scores).triu().tril(LONGEST - 1) == 0] = float("-inf")
        first, last = divmod(int(scores.argmax()), len(part))
        if scores.max() > best[0]:
            best = (float(scores.max()), context[offsets[first][0] : offsets[last][1]])
        if start + width >= len(read["input_ids"]):
            return best[1]
        start += width - min(OVERLAP, width // 2)


def main():
    program, source, *files = sys.argv[1:]
    model = transformers.AutoModelForQuestionAnswering.from_pretrained(source).eval()
    tokenizer = transformers.AutoTokenizer.from_pretrained(source)
    for file in files:
        questions = sample(file)
        with tempfile.TemporaryDirectory() as folder:
            Path(folder, "in.jsonl").write_text("".join(json.dumps(question) + "\n" for question in questions))
            command = [program, "predict", f"{folder}/in.jsonl", "--model", source, "-o", f"{folder}/out.json"]
            subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
            ours = json.loads(Path(folder, "out.json").read_text())
        same = sum(ours[one["id"]] == answer(model, tokenizer, one["question"], one["context"]) for one in questions)
        print(f"{Path(file).name}: {same} of {len(questions)} answers are the same")
        assert same >= 0.99 * len(questions)


if __name__ == "__main__":
    main()
