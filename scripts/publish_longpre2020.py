"""Writes results/longpre2020: the numbers that Longpre, Wang and DuBois (2020) print, and nothing behind them.

Usage: python3 scripts/publish_longpre2020.py CELLS.csv, where CELLS.csv holds the cells of their Tables 7 to 9 in the
columns model, dataset, train_size, augmentation, mean and printed_interval.
"""

import csv
import json
import sys
from pathlib import Path
from typing import Any

import pyarrow
import pyarrow.parquet

FOLDER = Path(__file__).parents[1] / "results" / "longpre2020"
KEYS = ["model", "dataset", "size", "augmentation"]
NOTE = (
    "These are the cells of Tables 7 to 9 of Longpre, Wang and DuBois (2020). What the paper prints elsewhere stands "
    "beside what its own cells give, and the two differ in places; its conclusion holds on either. Intervals such as "
    "0.01 are too small to be points and may be fractions, so no test is computed from them."
)
SIZES = "500|1000|2000|3000|Full"
# Name of the table that each stands beside, caption, header and rows.
PRINTED = [
    (
        "gains",
        "Table 2 as printed: the gain of the better augmentation. For LSTM and CNN it is EDA's in Wei and Zou (2019).",
        f"""Model|{SIZES}
        LSTM|+3.8||+0.7||+0.9
        CNN|+2.1||+0.8||+0.5
        bert-base|+1.13|+1.23|+0.82|+0.78|+0.61
        xlnet-base|+0.56|+0.02|+0.22|-0.02|-0.01
        roberta-base|-0.14|-0.04|+0.02|+0.27|+0.03""",
    ),
    (
        "head-to-head",
        "As the paper's text gives it: how often back-translation beats EDA.",
        """Model|Wins (%)|Mean difference
        bert-base|60|+0.18
        xlnet-base|53|
        roberta-base|53|""",
    ),
    (
        "rejections",
        "As the paper's text gives it: how often the null that augmentation is better is rejected. That exceeds the "
        "share of means below their baseline, so it may be the share that is not significantly better.",
        """Model|Rejected (%)|No augmentation better (%)
        bert-base|43|
        xlnet-base|85|
        roberta-base|87|28""",
    ),
    (
        "datasets",
        "Table 1 as printed.",
        """Dataset|Classes|Words|Training
        SST-2|2|19|7.6k
        SUBJ|2|23|8k
        RT|2|21|8.7k
        MNLI|3|2 x 17|8k
        STS-B|5|2 x 12|6.6k
        TREC|6|10|3.9k""",
    ),
    (
        "models",
        "Tables 3 to 5 as printed. All three use Adam with exponential decay, and at most 100 tokens.",
        """Setting|bert-base|xlnet-base|roberta-base
        Batch size|50|12|50
        Lower case|yes|yes|no
        Epochs|2 to 100|2 to 20|2 to 20
        Dropout|0.05 to 0.15|0.05 to 0.15|0.05 to 0.15
        Learning rate|1e-5 to 5e-5|1e-5 to 5e-5|1e-5 to 5e-5
        Dose|0.5 to 2|0.5 to 2|0.5 to 2
        Parameters|108.3M|117.3M|125.2M
        Vocabulary|30522|32000|50265
        Mean trial, N = Full|46 min|37 min|32 min""",
    ),
]
# Table 6, for BERT-base on SST-2: each size's score at K = 30 and at K = 60, and the change that it prints.
TABLE_6 = {
    "none": ("84.29 85.50 87.46 88.40 89.79", "84.64 85.72 87.80 88.66 89.77", "+0.38 +0.08 +0.03 +0.11 -0.06"),
    "bt": ("85.38 87.35 87.37 89.29 90.36", "85.30 86.78 87.69 89.36 90.25", "+0.25 -0.12 +0.20 +0.18 +0.01"),
    "eda": ("85.06 86.70 87.83 88.55 90.57", "85.90 87.22 87.48 88.52 90.25", "+0.51 +0.20 +0.17 +0.03 -0.06"),
}


def printed_tables() -> list[dict[str, Any]]:
    rows = ["Arm|Size|K = 30|K = 60|Printed change|Change of the cells"]
    for arm, columns in TABLE_6.items():
        for size, small, large, change in zip(SIZES.split("|"), *map(str.split, columns), strict=True):
            rows.append(f"{arm}|{size}|{small}|{large}|{change}|{float(large) - float(small):+.2f}")
    caption = "Table 6 as printed, for bert-base on SST-2. Its changes are not the differences of its cells."
    tables = []
    for name, text, lines in [*PRINTED, ("sufficiency", caption, "\n".join(rows))]:
        header, *body = (line.strip().split("|") for line in lines.splitlines())
        tables.append({"name": name, "caption": text, "header": header, "rows": body})
    return tables


def main() -> None:
    with open(sys.argv[1], newline="") as file:
        rows = [row | {"size": row["train_size"].lower()} for row in csv.DictReader(file)]
    cells = [{key: row[key] for key in KEYS} for row in rows]
    numbers = [{key: float(row[key]) for key in ["mean", "printed_interval"]} for row in rows]
    (FOLDER / "extras").mkdir(parents=True, exist_ok=True)
    table = pyarrow.Table.from_pylist([cell | values for cell, values in zip(cells, numbers, strict=True)])
    pyarrow.parquet.write_table(table, FOLDER / "cells.parquet")
    study = {"name": FOLDER.name, "note": NOTE, "protocol": {}, "cells": cells, "compare": []}
    (FOLDER / "manifest.json").write_text(json.dumps({"format": 1, "origin": "published", "study": study}) + "\n")
    (FOLDER / "extras" / "printed.json").write_text(json.dumps(printed_tables()) + "\n")


if __name__ == "__main__":
    main()
