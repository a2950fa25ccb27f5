"""Has pyarrow and openpyxl write the small files of tests/reference/files, which the readers are tested on."""

import json
from pathlib import Path

import openpyxl
import pyarrow
import pyarrow.parquet

FOLDER = Path(__file__).parent / "files"
CONTEXT = "Zoé 😀 bought the old car from Ann, and then sold the car to Bob."
ROWS = [("A fine film.", "pos"), ("NA", "neg"), ("007", "neg"), ("Zoé liked it", "pos")]

FOLDER.mkdir(exist_ok=True)
questions = [
    {"id": id, "context": CONTEXT, "question": f"Who is {id}?", "answers": {"text": [text], "answer_start": [start]}}
    for id, text, start in [("1", "car", 53), ("2", "Zoé", 0)]
]
pyarrow.parquet.write_table(pyarrow.Table.from_pylist(questions), FOLDER / "questions.parquet")

# As `datasets` stores a ClassLabel, with -1 for no gold label.
about = {"info": {"features": {"label": {"names": ["neg", "pos"], "_type": "ClassLabel"}}}}
numbered = [{"text": text, "label": int(label == "pos")} for text, label in ROWS] + [{"text": "Unseen", "label": -1}]
table = pyarrow.Table.from_pylist(numbered).replace_schema_metadata({"huggingface": json.dumps(about)})
pyarrow.parquet.write_table(table, FOLDER / "named.parquet")

book = openpyxl.Workbook()
book.properties.creator = None
for row in [["Film reviews"], [], ["text", "label"], *ROWS]:
    book.active.append(row)
book.create_sheet("Empty")
book.save(FOLDER / "book.xlsx")
