"""Times a local language model's greedy paraphrases beside `transformers`, and prints a Markdown table.

Usage: python3 benches/generation.py [--data DIR] [--texts N] [--batches 16 64 128] [--dtypes float32 bfloat16]
after `cargo build`. Run it under `taskset` to choose the cores.

Both sides write the same replies to the same prompts, one for each TREC question, with SmolLM2-135M-Instruct and at
most 48 tokens. Times are CPU seconds, without loading the model. `transformers` gets batches of similar lengths.
"""

import argparse
import json
import os
import resource
import subprocess
import tempfile
import time
from pathlib import Path
from typing import Any

import torch
import transformers

ROOT = Path(__file__).parents[1]
BINARY = os.environ.get("AUGSTUDY", str(ROOT / "target" / "debug" / "augstudy"))
MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
PROMPT = (
    "Paraphrase the text below. Keep its meaning, and change its wording. Reply with the paraphrase alone.\n\nText: "
)
MAX_TOKENS = 48


def augstudy(texts: list[str]) -> tuple[list[str], float]:
    """Every reply, and the CPU seconds of the command less those of a second run that finds them cached."""
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "in.txt").write_text("\n".join(texts))
        Path(folder, "prompt.txt").write_text(PROMPT + "{{ text }}")
        flags = f"--method llm --llm {MODEL} --prompt prompt.txt --temperature 0 --max-tokens {MAX_TOKENS} --device cpu"
        command = [BINARY, "augment", "in.txt", "--format", "lines", "-o", "out.csv", *flags.split()]
        seconds = []
        for _ in range(2):
            before = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
            environment = os.environ | {"AUGSTUDY_CACHE": folder}
            subprocess.run(command, cwd=folder, env=environment, check=True, capture_output=True)
            seconds.append(sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before)
        lines = next(Path(folder).glob("replies/*")).read_text().strip().split("\n")
        return [json.loads(line)["text"] for line in lines], seconds[0] - seconds[1]


def peer(texts: list[str], batch: int, dtype: str) -> tuple[list[str], float]:
    tokenizer: Any = transformers.AutoTokenizer.from_pretrained(MODEL, padding_side="left")
    model: Any = transformers.AutoModelForCausalLM.from_pretrained(MODEL, dtype=dtype)
    started, replies = time.process_time(), []
    for start in range(0, len(texts), batch):
        chats = [[{"role": "user", "content": PROMPT + text}] for text in texts[start : start + batch]]
        inputs = tokenizer.apply_chat_template(chats, add_generation_prompt=True, padding=True, return_tensors="pt")
        with torch.inference_mode():
            tokens = model.generate(**inputs, do_sample=False, max_new_tokens=MAX_TOKENS)
        replies += tokenizer.batch_decode(tokens[:, inputs["input_ids"].shape[1] :], skip_special_tokens=True)
    return replies, time.process_time() - started


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, default=ROOT.parent / "shared" / "data")
    parser.add_argument("--texts", type=int, default=128)
    parser.add_argument("--batches", type=int, nargs="+", default=[16, 64, 128])
    parser.add_argument("--dtypes", nargs="+", default=["float32", "bfloat16"])
    arguments = parser.parse_args()
    torch.set_num_threads(len(os.sched_getaffinity(0)))
    lines = (arguments.data / "trec" / "TREC_10.label").read_text().splitlines()[: arguments.texts]
    texts = sorted({line.split(" ", 1)[1].replace(" ?", "?") for line in lines}, key=lambda text: (len(text), text))

    # augstudy asks again after an unusable reply, such as a copy. That time counts, but those replies do not.
    ours, seconds = augstudy(texts)
    print("| Generator | Texts a CPU second | Replies that augstudy wrote too |\n| --- | --: | --: |")
    print(f"| augstudy, f32, {len(ours)} replies | {len(texts) / seconds:.1f} | |", flush=True)
    for dtype in arguments.dtypes:
        for batch in arguments.batches:
            theirs, seconds = peer(texts, batch, dtype)
            same = f"{sum(reply in ours for reply in theirs)} of {len(texts)}"
            print(f"| transformers, {dtype}, batches of {batch} | {len(texts) / seconds:.1f} | {same} |", flush=True)


if __name__ == "__main__":
    main()
