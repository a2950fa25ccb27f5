"""Holds the linear models to scikit-learn and sentence-transformers: check_linear.py AUGSTUDY DATA

For each task, a study saves a model. The Python of its card must then predict as `augstudy predict` does, and
scikit-learn, fitted to the card's features, must give the same probabilities to within 0.001.
"""

import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy
import pandas
import scipy.sparse
from sklearn.linear_model import LogisticRegression, Ridge

AUGSTUDY, DATA = (Path(path).resolve() for path in sys.argv[1:3])
MINI_LM = "id = 'sentence-transformers/all-MiniLM-L6-v2', frozen = true"
CASES = [
    ("sst2", "id = 'ngrams'", 100),
    ("banking", "id = 'ngrams'", 30),
    ("arabic", "id = 'ngrams'", 1),
    ("emotions", "id = 'ngrams'", 10),
    ("trec", MINI_LM, 30),
    ("intents", "id = 'sentence-transformers/all-mpnet-base-v2', frozen = true", 30),
    ("stsb", MINI_LM + ", ngrams = true", 3),
]


def rows_of(name):
    if name != "stsb":
        return [json.loads(line) for line in (DATA / "small" / name / "train.jsonl").read_text().splitlines()]
    lines = [line.split("\t") for line in (DATA / "stsb/dev.tsv").read_text().splitlines()[1::5]]
    return [{"text": line[-3], "text_b": line[-2], "label": float(line[-1])} for line in lines]


def check(name, model, c):
    rows = rows_of(name)
    for file, own in (("train.jsonl", rows[100:]), ("new.jsonl", rows[:100])):
        Path(file).write_text("".join(json.dumps(row) + "\n" for row in own))
    Path("s.toml").write_text(
        f"name = '{name}'\nsizes = ['full']\naugmentations = ['none']\n"
        f"protocol = {{ kind = 'rounds', max_rounds = 3 }}\n"
        f"dataset = [{{ path = 'train.jsonl' }}]\nmodel = [{{ {model}, search = {{ c = {c} }} }}]\n"
    )
    for line in (f"run s.toml --save {name}", f"predict new.jsonl --model {name} -o said.jsonl"):
        subprocess.run([AUGSTUDY, *line.split()], check=True, capture_output=True)
    said, trained = (
        [json.loads(line) for line in open(file)] for file in ("said.jsonl", f"{name}/training-rows.jsonl")
    )
    card = {}
    exec(Path(name, "README.md").read_text().split("```python")[1].split("```")[0].replace("THIS_FOLDER", name), card)

    def texts(rows):
        return [[row[key] for row in rows] for key in ("text", "text_b") if rows[0].get(key)]

    def features(rows):
        a, *second = map(card["features"], texts(rows))
        for b in second:
            a = numpy.hstack([a, b, abs(a - b), (a * b).sum(1, keepdims=True)])
        return scipy.sparse.csr_matrix(a, dtype=float) if "ngrams" in model else a.astype(float)

    known, new, predicted = features(trained), features(said), card["predict"](*texts(said))
    labels = [row.get("label", row.get("labels")) for row in trained]
    exact = LogisticRegression(C=c, tol=1e-10, max_iter=10_000, solver="newton-cg")
    if name == "stsb":
        ours = numpy.array([row["label"] for row in said])
        assert numpy.allclose(predicted, ours, atol=1e-3)
        off = abs(Ridge(alpha=1 / c, tol=1e-12).fit(known, labels).predict(new) - ours).max() / numpy.std(labels)
    elif name == "emotions":
        assert predicted == [row["labels"] for row in said]
        off = max(
            abs(
                exact.fit(known, [label in own for own in labels]).predict_proba(new)[:, 1]
                - [row["probabilities"][label] for row in said]
            ).max()
            for label in said[0]["probabilities"]
        )
    else:
        assert predicted == [row["label"] for row in said]
        theirs = exact.fit(known, [str(label) for label in labels]).predict_proba(new)
        outputs = new @ card["tensors"]["weight"].astype(float) + card["tensors"]["bias"]
        ours = numpy.exp(outputs) / numpy.exp(outputs).sum(1, keepdims=True)
        assert numpy.allclose(ours.max(1), [row["probability"] for row in said], atol=1e-4)
        off = abs(ours[:, [card["config"]["labels"].index(own) for own in exact.classes_]] - theirs).max()
        started = time.process_time()
        LogisticRegression(C=c, max_iter=1000).fit(known[: len(labels) * 4 // 5], labels[: len(labels) * 4 // 5])
        print(f"{name}: scikit-learn's fit at its default tolerance takes {time.process_time() - started:.3f} s")
        seconds = pandas.read_parquet(f"results/{name}/trials.parquet").query("stage == 'round'").seconds.min()
        print(f"{name}: our trial, with features and predictions but no embedding, takes {seconds:.3f} s")
    print(f"{name}: differs from scikit-learn by at most {off:.1e}", flush=True)
    assert off < 1e-3


with tempfile.TemporaryDirectory() as folder:
    os.chdir(folder)
    for case in CASES:
        check(*case)
