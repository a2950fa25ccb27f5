"""Uses a build for another system as a user would, and sets its numbers beside those of this machine's build.

Usage: check_platform.py AUGSTUDY COMMAND..., where the command starts the other build.
"""

import hashlib
import json
import os
import subprocess
import sys
import tempfile
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

MODEL = Path(__file__).resolve().parent / "models/bert"
OURS, THEIRS = [sys.argv[1]], sys.argv[2:]
# `checkpoint_seconds = 0` saves each trial as a long one is saved.
STUDY = """name = "{name}"
sizes = ["full"]
augmentations = ["none", "eda"]
checkpoint_seconds = {seconds}
dataset = [{{ path = "data/reviews.csv" }}]
model = [{{ id = "some/bert", batch_size = 8 }}]
protocol = {{ kind = "rounds", configs = 1, search_seeds = 1, max_rounds = {rounds} }}
search = {{ epochs = 4, learning_rate = 5e-3, dose = 1 }}
"""


class Hub(BaseHTTPRequestHandler):
    """Serves the small BERT, and breaks the first transfer of its weights off."""

    has_failed = False

    def do_HEAD(self):
        path = MODEL / self.path.rsplit("/", 1)[1]
        whole = path.read_bytes() if path.is_file() else b""
        start = int(self.headers.get("Range", "bytes=0-").removeprefix("bytes=").rstrip("-"))
        self.send_response(404 if not whole else 206 if start else 200)
        self.send_header("X-Repo-Commit", "a" * 40)
        self.send_header(*(("ETag", hashlib.sha256(whole).hexdigest()) if whole else ("X-Error-Code", "EntryNotFound")))
        self.send_header("Content-Length", str(len(whole) - start))
        self.end_headers()
        return whole[start:]

    def do_GET(self):
        body = self.do_HEAD()
        if self.path.endswith(".safetensors") and not Hub.has_failed:
            Hub.has_failed, body = True, body[:1000]
        self.wfile.write(body)

    def log_message(self, *_):
        pass


def start(program, *arguments):
    streams = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    return subprocess.Popen([*program, *arguments], encoding="utf-8", **streams)


def run(program, *arguments, status=0):
    process = start(program, *arguments)
    answer, said = process.communicate(timeout=900)
    assert process.returncode == status, (arguments, process.returncode, answer, said)
    return said if status else answer


def rows(name):
    return [json.loads(line) for line in Path(name).read_text(encoding="utf-8").splitlines()]


def check():
    things, verdicts = ["film", "plot", "café"], {"good": "pos", "bad": "neg", "fine": "pos", "dull": "neg"}
    lines = [
        f"The {thing} was {word} on day {day},{label}"
        for day in range(8)
        for thing in things
        for word, label in verdicts.items()
    ]
    Path("data").mkdir()
    Path("data/reviews.csv").write_bytes("\r\n".join(["text,label", *lines]).encode())
    Path("s.toml").write_text(STUDY.format(name="s", seconds=0, rounds=2))

    assert "Report: " in run(THEIRS, "run", "s.toml", "--save", "saved model")
    assert "@" in Path("reports/s/references.bib").read_text()
    Path("saved model/notes.txt").write_text("mine")
    run(THEIRS, "run", "s.toml", "--save", "saved model")
    assert Path("saved model/notes.txt").exists() and not [*Path().rglob(".partial*")]
    for program, output in [(OURS, "ours.jsonl"), (THEIRS, "theirs.jsonl")]:
        run(program, "predict", "data/reviews.csv", "--model", "saved model", "-o", output)
    pairs = list(zip(rows("ours.jsonl"), rows("theirs.jsonl"), strict=True))
    assert all(
        ours["label"] == theirs["label"] and abs(ours["probability"] - theirs["probability"]) < 1e-4
        for ours, theirs in pairs
    )
    assert sum(line.endswith(theirs["label"]) for line, (_, theirs) in zip(lines, pairs, strict=True)) > 0.9 * len(
        lines
    )

    # The same study trained here has the same scores, but for an example that rounding may turn.
    run(OURS, "run", "s.toml", "--results", "here", "--out", "here")
    ours, theirs = (json.loads(run(OURS, "summary", folder, "--json"))["cells"] for folder in ["here/s", "results/s"])
    gap = max(abs(one["mean"] - other["mean"]) for one, other in zip(ours, theirs, strict=True))
    assert gap < 3, (ours, theirs)

    # A study can be read while it runs, and after a kill.
    Path("long.toml").write_text(STUDY.format(name="long", seconds=300, rounds=400))
    running = start(THEIRS, "run", "long.toml", "--jobs", "1", "--minutes", "2")
    # The trials of the linear model that the study is set beside come first, and `plan` does not count them.
    while all(rows(path)[0]["stage"] == "reference" for path in Path("results/long/journal").glob("trial-*")):
        assert running.poll() is None, running.communicate()
        time.sleep(0.05)
    run(THEIRS, "summary", "results/long")
    running.kill()
    running.communicate()
    assert json.loads(run(THEIRS, "plan", "long.toml", "--json"))["done"] > 0

    # A command has quotes in its line, and is given a text that is not ASCII.
    Path("few.csv").write_text("text,label\nUn café 中,pos\n", encoding="utf-8")
    Path("a row.jsonl").write_text('{"source": 0, "text": "Un thé 中"}\n', encoding="utf-8")
    line = f'{"type" if THEIRS[0] == "wine" else "cat"} "a row.jsonl"'
    run(THEIRS, "augment", "few.csv", "--method", "command", "--command", line, "-o", "more.jsonl")
    assert rows("more.jsonl")[0]["text"] == "Un thé 中"
    print(f"{' '.join(THEIRS[:-1])}: every check holds, and the cells' means differ by {gap:.2f} at most")


def main():
    hub = ThreadingHTTPServer(("127.0.0.1", 0), Hub)
    threading.Thread(target=hub.serve_forever, daemon=True).start()
    for name in [name for name in os.environ if name.upper().endswith("_PROXY") or name.startswith("HF_")]:
        del os.environ[name]
    os.environ.update(HF_ENDPOINT=f"http://127.0.0.1:{hub.server_port}", HF_HOME="hub", AUGSTUDY_CACHE="cache")
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        check()


if __name__ == "__main__":
    main()
