"""Times EDA beside nlpaug, and back-translation beside `transformers`, and prints a Markdown table.

Usage: python3 benches/augmenters.py [--data DIR] [--wordnet DIR] [eda] [bt], after `cargo build`.

EDA runs on one core, on the SST-2 sentences. augstudy's time is that of the whole command, with its start, reading and
writing; nlpaug's is its loop alone, over synonym replacement, swap and deletion in equal parts. nlpaug has no insertion
from WordNet, so augstudy leaves it out too. nlpaug gets its tags for free: NLTK's tagger is a separate download.

Back-translation runs on every core, on TREC questions, with t5-small into German (4 beams) and flan-t5-small back
(6 beams). Loading the models is outside the timing on both sides. `transformers` gets batches of like lengths.
"""

import argparse
import os
import shutil
import subprocess
import tempfile
import time
from pathlib import Path
from typing import Any

ROOT = Path(__file__).parents[1]
BINARY = os.environ.get("AUGSTUDY", str(ROOT / "target" / "debug" / "augstudy"))
TRANSLATORS = [("google-t5/t5-small", "English to German", 4), ("google/flan-t5-small", "German to English", 6)]
QUESTIONS = 256


def augment(texts: list[str], *flags: str) -> float:
    """The seconds that the command takes, with an empty cache."""
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "in.txt").write_text("\n".join(texts))
        started = time.perf_counter()
        command = [BINARY, "augment", "in.txt", "--format", "lines", "-o", "out.csv", *flags]
        subprocess.run(
            command, cwd=folder, env=os.environ | {"AUGSTUDY_CACHE": folder}, check=True, capture_output=True
        )
        return time.perf_counter() - started


def eda(data: Path, wordnet: Path) -> tuple[float, float]:
    import nltk
    from nlpaug.augmenter import word
    from nlpaug.model.word_dict import WordNet
    from nltk.corpus.reader import WordNetCorpusReader

    texts = [line[2:] for line in (data / "sst2" / "stsa.binary.train").read_text().splitlines()]
    ours = 12 * len(texts) / augment(texts, "--dose", "12", "--operations", "sr,rs,rd")
    with tempfile.TemporaryDirectory() as folder:
        # Debian's WordNet lacks the list of topics that NLTK reads first, and nothing here uses it.
        shutil.copytree(wordnet, folder, dirs_exist_ok=True)
        Path(folder, "lexnames").write_text("".join(f"{index:02} topic{index} 1\n" for index in range(45)))
        nltk.data.path.append(folder)
        WordNetCorpusReader.map_wn = lambda *_: None
        reader = WordNetCorpusReader(folder, None)
        WordNet.read = lambda _: reader
        nltk.pos_tag = lambda tokens: [(token, "NN") for token in tokens]

        augmenters = [word.SynonymAug(aug_p=0.1), *(word.RandomWordAug(kind, aug_p=0.1) for kind in ["swap", "delete"])]
        started = time.perf_counter()
        rows = [augmenter.augment(text) for text in texts for augmenter in augmenters]
        return ours, len(rows) / (time.perf_counter() - started)


def back_translation(data: Path) -> tuple[float, float]:
    import torch
    import transformers

    lines = (data / "trec" / "TREC_10.label").read_text().splitlines()[:QUESTIONS]
    texts = sorted({line.split(" ", 1)[1].replace(" ?", "?") for line in lines}, key=len)
    flags = ["--method", "bt", "--device", "cpu", "--forward", TRANSLATORS[0][0], "--backward", TRANSLATORS[1][0]]
    augment(["?!"], *flags)
    ours = len(texts) / (augment(texts, *flags) - augment(["?!"], *flags))

    seconds = 0.0
    for source, task, beams in TRANSLATORS:
        tokenizer = transformers.AutoTokenizer.from_pretrained(source)
        model: Any = transformers.AutoModelForSeq2SeqLM.from_pretrained(source)
        started, translated = time.perf_counter(), []
        for start in range(0, len(texts), 32):
            prompts = [f"translate {task}: {text}" for text in texts[start : start + 32]]
            inputs = tokenizer(prompts, padding=True, return_tensors="pt")
            options = {"num_beams": beams, "num_return_sequences": beams, "early_stopping": True}
            with torch.inference_mode():
                ids = model.generate(**inputs, **options, max_new_tokens=2 * inputs["input_ids"].shape[1] + 10)
            translated += tokenizer.batch_decode(ids, skip_special_tokens=True)[::beams]
        seconds += time.perf_counter() - started
        texts = translated
    return ours, len(texts) / seconds


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("methods", nargs="*", default=["eda", "bt"])
    parser.add_argument("--data", type=Path, default=ROOT.parent / "shared" / "data")
    parser.add_argument("--wordnet", type=Path, default=Path("/usr/share/wordnet"), help="WordNet 3.0's database files")
    arguments = parser.parse_args()
    print("| Method | augstudy | Peer | Ratio |\n| --- | --: | --: | --: |")
    if "eda" in arguments.methods:
        ours, theirs = eda(arguments.data, arguments.wordnet)
        print(f"| EDA, rows a second | {ours:,.0f} | {theirs:,.0f} (nlpaug) | {ours / theirs:.1f} |", flush=True)
    if "bt" in arguments.methods:
        ours, theirs = back_translation(arguments.data)
        print(
            f"| Back-translation, sentences a second | {ours:.1f} | {theirs:.1f} (transformers) | {ours / theirs:.1f} |"
        )


if __name__ == "__main__":
    main()
