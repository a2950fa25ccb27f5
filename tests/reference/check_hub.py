"""Checks downloads against a server with the real Hub's handshake, and the cache against `huggingface_hub`.

check_hub.py AUGSTUDY STAND_IN

STAND_IN is a script that serves a folder as a Hub, and prints its address. It is given BERT-tiny.
"""

import json
import os
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from huggingface_hub import hf_hub_download, scan_cache_dir, try_to_load_from_cache

MODEL = "google/bert_uncased_L-2_H-128_A-2"
FILES = ["config.json", "vocab.txt", "model.safetensors"]
COMMIT = "c0ffee" + "0" * 34
AUGSTUDY, STAND_IN = (Path(argument).resolve() for argument in sys.argv[1:3])


@contextmanager
def stand_in(folder: Path, busy: int = 0) -> Iterator[str]:
    """The address of a Hub that serves `folder`, and answers its first `busy` requests with a 429."""
    with subprocess.Popen([sys.executable, STAND_IN, folder, str(busy)], stdout=subprocess.PIPE, text=True) as server:
        try:
            assert server.stdout
            yield server.stdout.readline().strip()
        finally:
            server.terminate()


def augstudy(folder: Path, *arguments: str, **variables: str) -> str:
    """Runs the program in `folder` with its caches there, and returns its standard error."""
    folder.mkdir(exist_ok=True)
    own = {name: value for name, value in os.environ.items() if not name.startswith(("HF_", "HUGGING", "TRANSFORMERS"))}
    own |= {"HF_HOME": str(folder), "AUGSTUDY_CACHE": str(folder / "cache"), "no_proxy": "127.0.0.1"}
    done = subprocess.run([AUGSTUDY, *arguments], cwd=folder, env=own | variables, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stderr


def recorded_commit(folder: Path) -> str:
    manifest = json.loads((folder / "results/quickstart/manifest.json").read_text())
    return str(manifest["study"]["setup"]["models"][0]["commit"])


def check_our_cache(folder: Path, served: Path) -> None:
    with stand_in(served, busy=5) as endpoint:
        said = augstudy(folder, "run", HF_ENDPOINT=endpoint)
    assert said.count("429 Too Many Requests; waiting 1 second") == 5, said
    assert (folder / "reports/quickstart/index.html").is_file() and recorded_commit(folder) == COMMIT

    cache = folder / "hub"
    for file in FILES:
        found = hf_hub_download(MODEL, file, cache_dir=cache, local_files_only=True)
        assert Path(found).read_bytes() == (served / file).read_bytes(), file
    # This gives None for a file of which nothing is known, and a marker for one that is known to be absent.
    absent = try_to_load_from_cache(MODEL, "tokenizer.json", cache_dir=cache)
    assert absent is not None and not isinstance(absent, str)
    scanned = scan_cache_dir(cache)
    assert not scanned.warnings, scanned.warnings
    revisions = [revision for repository in scanned.repos for revision in repository.revisions]
    assert [(one.commit_hash, set(one.refs), one.nb_files) for one in revisions] == [(COMMIT, {"main"}, len(FILES))]
    print("the quickstart ran after five 429s, and huggingface_hub reads the cache that it wrote")


def check_their_cache(folder: Path, served: Path) -> None:
    with stand_in(served) as endpoint:
        for file in FILES:
            hf_hub_download(MODEL, file, cache_dir=folder / "hub", endpoint=endpoint, token=False)
        augstudy(folder, "run", "--until", "prepare", HF_HUB_OFFLINE="1")
        assert recorded_commit(folder) == COMMIT
        assert "downloading" not in augstudy(folder, "run", "--until", "prepare", HF_ENDPOINT=endpoint)
    print("augstudy reads the cache that huggingface_hub wrote")


def main() -> None:
    with tempfile.TemporaryDirectory() as scratch:
        served = Path(scratch, "served")
        served.mkdir()
        for file in FILES:
            shutil.copyfile(hf_hub_download(MODEL, file), served / file)
        check_their_cache(Path(scratch, "theirs"), served)
        check_our_cache(Path(scratch, "ours"), served)


if __name__ == "__main__":
    main()
