"""What `run --data train.jsonl --minutes 10 --save` gives on small public datasets: auto.py DATA [NAME...]

Each saved model is scored on its dataset's test file, which the run never sees. It needs scikit-learn and seqeval.
"""

import json
import os
import subprocess
import sys
import time
from pathlib import Path
from typing import Any

from seqeval.metrics import f1_score as entity_f1
from sklearn.metrics import accuracy_score, f1_score
from sklearn.preprocessing import MultiLabelBinarizer

ROOT = Path(__file__).resolve().parent.parent
AUGSTUDY = os.environ.get("AUGSTUDY", str(ROOT / "target/debug/augstudy"))
NAMES = ["trec", "sst2", "banking", "intents", "arabic", "emotions", "entities"]


def rows(path: Path) -> list[dict[str, Any]]:
    return [json.loads(line) for line in path.read_text().splitlines()]


def scores(test: Path, said: list[dict[str, Any]]) -> dict[str, float]:
    if test.suffix == ".conll":
        tags = [[line.split()[-1] for line in one.splitlines()] for one in test.read_text().strip().split("\n\n")]
        return {"entity_f1": entity_f1(tags, [row["tags"] for row in said])}
    if "labels" in said[0]:
        gold, predicted = (
            [list(map(str, row.get("labels", row.get("label", [])))) for row in own] for own in (rows(test), said)
        )
        binary = MultiLabelBinarizer().fit(gold + predicted)
        return {"micro_f1": f1_score(binary.transform(gold), binary.transform(predicted), average="micro")}
    right, given = ([str(row["label"]) for row in own] for own in (rows(test), said))
    return {"accuracy": accuracy_score(right, given), "macro_f1": f1_score(right, given, average="macro")}


def measure(data: Path, work: Path) -> dict[str, Any]:
    (train,), (test,) = data.glob("train.*"), data.glob("test.*")
    work.mkdir(parents=True)
    started, line = time.time(), [AUGSTUDY, "run", "--data", str(train), "--minutes", "10", "--save", "model"]
    with (work / "log").open("w") as log:
        _, status, usage = os.wait4(subprocess.Popen(line, cwd=work, stdout=log, stderr=log).pid, 0)
    seconds = time.time() - started
    if status:
        sys.exit((work / "log").read_text())
    subprocess.run([AUGSTUDY, "predict", test, "--model", "model", "-o", "said.jsonl"], cwd=work, check=True)
    summary = json.loads(subprocess.check_output([AUGSTUDY, "summary", "results/train", "--json"], cwd=work))
    recipe = json.loads((work / "model/augstudy-recipe.json").read_text())
    return {
        "data": data.name,
        "model": summary["advice"][0]["model"],
        "arm": recipe["arm"]["name"],
        "expected": recipe["expected_score"],
        **{name: round(100 * score, 1) for name, score in scores(test, rows(work / "said.jsonl")).items()},
        "seconds": round(seconds),
        "megabytes": usage.ru_maxrss // 1024,
        "decisions": [
            [one["augmentation"], one["decision"], one["rounds"], one.get("more_rounds")]
            for one in summary["comparisons"]
        ],
    }


if __name__ == "__main__":
    folder = ROOT / "target" / f"auto-{int(time.time())}"
    for name in sys.argv[2:] or NAMES:
        print(json.dumps(measure(Path(sys.argv[1]).resolve() / "small" / name, folder / name)), flush=True)
