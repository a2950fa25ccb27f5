"""Runs a study against `transformers serve` on this machine, and checks that a second run sends no request.

Usage: python3 tests/reference/check_llm.py AUGSTUDY
At a temperature of 0, the server's replies and token counts must also be those of augstudy's own decoder.
"""

import json
import os
import socket
import subprocess
import sys
import tempfile
import time
from pathlib import Path

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
THINGS = ["kettle", "lamp", "blanket", "backpack", "toaster", "pillow", "ladder", "umbrella", "teapot", "mirror"]
VERDICTS = {"works well": "good", "was a bargain": "good", "broke within a week": "bad", "came late": "bad"}
STUDY = """name = "served"
sizes = [8]
augmentations = ["none", "paraphrase"]
dataset = [{{ path = "reviews.csv" }}]
model = [{{ id = "cnn" }}]
protocol = {{ configs = 1, search_seeds = 1, final_seeds = 2, keep = 2 }}
search = {{ epochs = 1, dose = 1 }}
augmentation.paraphrase = {{ method = "llm", llm = "{model}", endpoint = "{endpoint}", concurrency = 2 }}
"""


def augstudy(folder: Path, *arguments: str, status: int = 0) -> str:
    environment = os.environ | {"AUGSTUDY_CACHE": str(folder / "cache")}
    command = [Path(sys.argv[1]).resolve(), *arguments]
    done = subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True, check=False)
    assert done.returncode == status, done.stderr
    return done.stdout + (done.stderr if status else "")


def replies(folder: Path, *flags: str) -> list[tuple[str, int]]:
    """The greedy replies for a few texts as the cache has them, each with the number of its prompt's tokens."""
    for cached in folder.glob("cache/replies/*"):
        cached.unlink()
    command = ["augment", "few.txt", "--method", "llm", "--llm", MODEL, "--temperature", "0", "-o", "rows.csv"]
    augstudy(folder, *command, *flags)
    lines = next(folder.glob("cache/replies/*")).read_text().strip().splitlines()
    return [(reply["text"], reply["prompt_tokens"]) for reply in sorted(map(json.loads, lines), key=lambda r: r["key"])]


def check(folder: Path, endpoint: str, log: Path) -> None:
    def requests() -> int:
        return log.read_text().count("POST /v1/chat/completions")

    rows = [f"The {thing} {verdict}.,{label}\n" for thing in THINGS for verdict, label in VERDICTS.items()]
    (folder / "reviews.csv").write_text("text,label\n" + "".join(rows))
    (folder / "study.toml").write_text(STUDY.format(model=MODEL, endpoint=endpoint))
    planned = json.loads(augstudy(folder, "plan", "study.toml", "--json"))["generation"]
    assert planned["requests"] == 8 and requests() == 0, planned
    augstudy(folder, "run", "study.toml")
    sent, edits = requests(), json.loads((folder / "results/served/extras/edits.json").read_text())
    drawn = edits["reviews"]["paraphrase"]
    assert 8 <= sent == drawn["cost"]["requests"] and drawn["rows"] > 0, (sent, drawn)
    augstudy(folder, "run", "study.toml", "--results", "again", "--out", "again-reports")
    assert requests() == sent, "the second run sent a request"
    print(f"planned {planned}\nspent {drawn['cost']} on {drawn['rows']} rows; {drawn['notes']}")

    (folder / "few.txt").write_text("How far is it from Lima to Cusco?\nWho wrote the first dictionary of English?\n")
    served, local = replies(folder, "--endpoint", endpoint), replies(folder, "--device", "cpu")
    assert served == local, (served, local)
    unknown = ["augment", "few.txt", "--method", "llm", "--llm", "another", "--endpoint", endpoint, "-o", "rows.csv"]
    assert "a model named another" in augstudy(folder, *unknown, status=2)
    print("the server and the local decoder agree:", local)


def main() -> None:
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    with tempfile.TemporaryDirectory() as name, (log := Path(name, "server.log")).open("w") as output:
        flags = ["--host", "127.0.0.1", "--port", str(port), "--device", "cpu", "--dtype", "float32"]
        server = subprocess.Popen(["transformers", "serve", MODEL, *flags], stdout=output, stderr=output)
        try:
            deadline = time.monotonic() + 600
            while "Uvicorn running" not in log.read_text():
                assert server.poll() is None and time.monotonic() < deadline, log.read_text()
                time.sleep(1)
            check(Path(name), f"http://127.0.0.1:{port}/v1", log)
        finally:
            server.kill()
            server.wait()


if __name__ == "__main__":
    main()
