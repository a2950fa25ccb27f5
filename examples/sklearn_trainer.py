"""A trainer for `--trainer`: scikit-learn's linear models on TF-IDF, for classes, labels and values.

augstudy run --data reviews.csv --trainer "python3 examples/sklearn_trainer.py" --save model
"""

import json
import sys
from pathlib import Path
from typing import Any

import joblib
import numpy
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression, Ridge


def texts(rows: list[dict[str, Any]]) -> list[str]:
    return [row["text"] + " " + (row["text_b"] or "") for row in rows]


def answer(trial: dict[str, Any]) -> list[Any]:
    rows, c = trial["train"], trial["params"].get("c", 10.0)
    labels, weights = [row["label"] for row in rows], [row["weight"] for row in rows]
    vectorizer = TfidfVectorizer(ngram_range=(1, 2), sublinear_tf=True)
    features = vectorizer.fit_transform(texts(rows))

    # An example shares its weight with its added rows, so that they do not pass for weaker regularisation.
    def fit(targets: list[Any]) -> Any:
        learner = Ridge(alpha=1 / c) if trial["task"] == "regression" else LogisticRegression(C=c, max_iter=1000)
        return learner.fit(features, targets, sample_weight=weights)

    if trial["task"] == "multi_label":
        columns = {name: [name in own for own in labels] for name in trial["labels"]}
        model: Any = {name: fit(column) for name, column in columns.items() if len(set(column)) == 2}
    elif trial["task"] in ("classification", "regression"):
        model = fit(labels)
    else:
        sys.exit(f"This example has no model for the task {trial['task']}.")

    if trial["save"]:
        joblib.dump((vectorizer, model), Path(trial["save"]) / "model.joblib")
        return []
    tested = vectorizer.transform(texts(trial["predict"]))
    if trial["task"] == "multi_label":
        applies = numpy.array([one.predict(tested) for one in model.values()])
        return [[name for name, yes in zip(model, row, strict=True) if yes] for row in applies.T]
    return list(model.predict(tested).tolist())


for line in sys.stdin:
    print(json.dumps({"predictions": answer(json.loads(line))}), flush=True)
