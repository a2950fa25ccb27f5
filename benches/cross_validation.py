"""Prints how often cross-validation's interval covers the gain on other rows: the figures in docs/statistics.md.

Each sample of 600 rows gets 20 rounds of five-fold cross-validation. The model is ridge regression on TF-IDF, in which
two rows have the same effect on each other. One arm trains on texts with a fifth of their words deleted, so it differs
from the baseline mostly by chance. The other has a ridge ten times as strong, so it differs only on particular rows.
The true gain is that of the same models on 2,000 other rows. Needs SciPy and scikit-learn, and the folder of datasets.
"""

import sys
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from scipy import linalg, sparse
from sklearn.feature_extraction.text import TfidfVectorizer

SAMPLES, ROWS, OTHERS, FOLDS, ROUNDS = 100, 600, 2000, 5, 20
# The boundary of src/stats/sequence at 20 rounds, from tests/reference/boundary_values.json.
BOUNDARY, NORMAL = 3.5935, 1.96
# The share of words deleted, and the ridge.
BASELINE, ARMS = (0.0, 0.5), {"deletion": (0.2, 0.5), "ridge": (0.0, 5.0)}
RNG = np.random.default_rng(1)


def sample(texts: sparse.csr_matrix, labels: NDArray[np.int64], arm: tuple[float, float]) -> list[float]:
    """The error of the gain, the variance of one round, and the rows' variance before any allowance."""
    drawn = RNG.permutation(len(labels))[: ROWS + OTHERS]
    texts, labels = texts[drawn], labels[drawn]
    targets = np.eye(labels.max() + 1)[labels]
    gains, truths, influence = [], [], np.zeros((ROUNDS, ROWS))
    folds = np.concatenate([RNG.permutation(ROWS).reshape(FOLDS, -1) for _ in range(ROUNDS // FOLDS)])
    for nth, tested in enumerate(folds):
        trained, right = np.setdiff1d(np.arange(ROWS), tested), []
        for deleted, ridge in (arm, BASELINE):
            rows = texts[trained]
            rows.data *= RNG.random(rows.nnz) >= deleted
            kernel = (rows @ rows.T).toarray() + ridge * np.eye(len(trained))
            weights = rows.T @ linalg.solve(kernel, targets[trained], assume_a="pos")
            right.append(100.0 * ((texts @ weights).argmax(axis=1) == labels))
        difference = right[0] - right[1]
        gains.append(difference[tested].mean())
        truths.append(difference[ROWS:].mean())
        influence[nth, tested] = (difference[tested] - gains[-1]) / len(tested)
    products = (influence.sum(axis=0) ** 2).sum() - (influence**2).sum()
    error = float(np.mean(gains) - np.mean(truths))
    return [error, float(np.var(gains, ddof=1)), max(products / (ROUNDS * (ROUNDS - FOLDS)), 0)]


def main() -> None:
    print("| Dataset | Arm | No allowance | Ours | Nadeau and Bengio's | Squared error over the rows' variance |")
    for name in ("sst2/stsa.binary.train", "trec/train_5500.label"):
        lines = [line.split(" ", 1) for line in Path(sys.argv[1], name).read_text("latin-1").splitlines()]
        labels = np.unique([label.split(":")[0] for label, _ in lines], return_inverse=True)[1]
        texts = TfidfVectorizer().fit_transform([text for _, text in lines])
        for title, arm in ARMS.items():
            errors, of_round, of_rows = np.array([sample(texts, labels, arm) for _ in range(SAMPLES)]).T
            row = f"| {name.split('/')[0]} | {title} |"
            for variance in (0, 2 * of_rows, of_round / (FOLDS - 1)):
                half = np.sqrt(BOUNDARY**2 * of_round / ROUNDS + NORMAL**2 * variance)
                row += f" {100 * np.mean(np.abs(errors) <= half):.0f}% at ±{half.mean():.1f} |"
            print(row, f"{np.mean(errors**2) / np.mean(of_rows):.1f} |")


if __name__ == "__main__":
    main()
