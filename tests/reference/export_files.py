"""Has `datasets` and pandas write the files of tests/reference/files/exports, which the readers are tested on."""

import shutil
from pathlib import Path

import datasets
import pandas

FOLDER = Path(__file__).parent / "files" / "exports"
TEXTS = ['A "fine" café, really', "It's dull", "NA", "Good", "Too long, and\nslow", "Worth it"]
LABELS = [1, 0, 0, 1, 0, 1]
CONTEXT = "Zoé's car met the car of Ann."


def save(dataset: datasets.Dataset, name: str) -> None:
    dataset.save_to_disk(FOLDER / name)
    dataset.to_parquet(FOLDER / f"{name}.parquet")
    dataset.to_csv(FOLDER / f"{name}.csv")
    dataset.to_json(FOLDER / f"{name}.jsonl")


def main() -> None:
    shutil.rmtree(FOLDER, ignore_errors=True)
    FOLDER.mkdir(parents=True)
    text, words = datasets.Value("string"), datasets.List(datasets.Value("string"))
    features = datasets.Features(text=text, label=datasets.ClassLabel(names=["neg", "pos"]))
    reviews = datasets.Dataset.from_dict({"text": TEXTS, "label": LABELS}, features)
    splits = datasets.DatasetDict(train=reviews.select(range(4)), test=reviews.select([4, 5]))
    splits.save_to_disk(FOLDER / "reviews", num_shards={"train": 2, "test": 1})
    frame = pandas.DataFrame({"text": TEXTS, "label": [["neg", "pos"][label] for label in LABELS]})
    for orient in ["split", "index", "values", "table", "columns", "records"]:
        frame.to_json(FOLDER / f"reviews-{orient}.json", orient=orient)
    frame.to_feather(FOLDER / "reviews.feather")
    frame.to_csv(FOLDER / "reviews-escaped.csv", doublequote=False, escapechar="\\")
    frame.to_csv(FOLDER / "reviews-single.csv", quotechar="'", index=False)

    features = datasets.Features(text=text, labels=datasets.List(datasets.ClassLabel(names=["late", "price"])))
    topics = {"text": ["Dear", "Dear and slow", "Fine"], "labels": [[1], [1, 0], []]}
    save(datasets.Dataset.from_dict(topics, features), "topics")

    tags = datasets.List(datasets.ClassLabel(names=["O", "B-LOC", "I-LOC"]))
    sentences = {"tokens": [["We", "saw", "New", "York"], ["It's", "Oslo", "."]], "ner_tags": [[0, 0, 1, 2], [0, 1, 0]]}
    save(datasets.Dataset.from_dict(sentences, datasets.Features(tokens=words, ner_tags=tags)), "places")

    answers = [{"text": ["car", "the car"], "answer_start": [18, 14]}, {"text": ["Zoé's"], "answer_start": [0]}]
    questions = {"id": ["1", "2"], "context": [CONTEXT] * 2, "question": ["What?", "Whose?"], "answers": answers}
    save(datasets.Dataset.from_dict(questions), "questions")
    for unread in FOLDER.rglob("dataset_info.json"):
        unread.unlink()


if __name__ == "__main__":
    main()
