"""The PyTorch side of benches/gpu.py: whole trials on one GPU, in one process.

It prints `ready` once a first trial has warmed it up, waits for a line on its input, and then prints the test score of
each timed trial as JSON. Loading and tokenising are outside the timing, and weights are reset from a copy on the card.

ordinary   tf32, each batch padded to its longest sequence, SDPA and the fused AdamW
best       the same under bf16 autocast, with a CUDA graph of the whole step for each padded shape
"""

import json
import random
import sys
from dataclasses import dataclass
from pathlib import Path

import tokenizers
import torch
import transformers
from torch import Tensor

# Token ids, and a class or an answer's first and last token.
Example = tuple[list[int], list[int]]
MAX_LENGTH, OVERLAP = 384, 128


@dataclass
class Job:
    model: str
    data: str
    questions: bool
    batch: int
    epochs: int
    learning_rate: float
    best: bool
    trials: int
    seed: int


def sentences(tokenizer: tokenizers.BertWordPieceTokenizer, path: Path) -> list[Example]:
    tokenizer.enable_truncation(100)
    rows = map(json.loads, path.read_text().splitlines())
    return [(tokenizer.encode(row["text"]).ids, [row["label"]]) for row in rows]


def windows(tokenizer: tokenizers.BertWordPieceTokenizer, path: Path) -> list[Example]:
    examples = []
    for row in map(json.loads, path.read_text().splitlines()):
        question, context = tokenizer.encode(row["question"]).ids, tokenizer.encode(row["context"])
        start, text = row["answers"]["answer_start"][0], row["answers"]["text"][0]
        span = [context.char_to_token(place) or 0 for place in (start, start + len(text) - 1)]
        room, end = MAX_LENGTH - len(question) - 1, len(context.ids) - 1
        for first in range(1, max(2, end - OVERLAP), room - OVERLAP):
            inside = first <= span[0] and span[1] < first + room
            gold = [token - first + len(question) if inside else 0 for token in span]
            examples.append((question + context.ids[first : min(first + room, end)] + context.ids[-1:], gold))
    return examples


class Trainer:
    def __init__(self, job: Job) -> None:
        self.job = job
        kind = "QuestionAnswering" if job.questions else "SequenceClassification"
        self.model = getattr(transformers, f"AutoModelFor{kind}").from_pretrained(job.model).float().cuda()
        self.start = [weight.detach().clone() for weight in self.model.parameters()]
        self.optimiser = torch.optim.AdamW(
            self.model.parameters(), lr=job.learning_rate, weight_decay=0.0, fused=True, capturable=job.best
        )
        self.graphs: dict[torch.Size, tuple[torch.cuda.CUDAGraph, Tensor, Tensor]] = {}
        self.pool = torch.cuda.graph_pool_handle()
        tokenizer = tokenizers.BertWordPieceTokenizer(f"{job.model}/vocab.txt")
        read = windows if job.questions else sentences
        self.train, *held_out = (
            read(tokenizer, Path(job.data) / f"{name}.jsonl") for name in ["train", "validation", "test"]
        )
        size = 64 if job.questions else 250
        in_order = [sorted(part, key=lambda example: len(example[0])) for part in held_out]
        self.held_out = [[self.padded(part[at : at + size]) for at in range(0, len(part), size)] for part in in_order]

    def padded(self, batch: list[Example]) -> tuple[Tensor, Tensor]:
        multiple = 16 if self.job.questions else 8
        width = -(-max(len(ids) for ids, _ in batch) // multiple) * multiple
        ids = torch.tensor([ids + [0] * (width - len(ids)) for ids, _ in batch])
        return ids.cuda(non_blocking=True), torch.tensor([gold for _, gold in batch]).cuda(non_blocking=True)

    def scores(self, ids: Tensor) -> Tensor:
        """[examples, classes or tokens, things to predict]."""
        with torch.autocast("cuda", torch.bfloat16, enabled=self.job.best, cache_enabled=False):
            # A mask of four dimensions is used as it is, without a check that would wait for the card.
            out = self.model(input_ids=ids, attention_mask=(ids != 0)[:, None, None, :])
        return torch.stack([out.start_logits, out.end_logits] if self.job.questions else [out.logits], -1).float()

    def step(self, ids: Tensor, gold: Tensor) -> None:
        self.optimiser.zero_grad()
        torch.nn.functional.cross_entropy(self.scores(ids), gold).backward()
        self.optimiser.step()

    def replay(self, ids: Tensor, gold: Tensor) -> None:
        if ids.shape in self.graphs:
            graph, own_ids, own_gold = self.graphs[ids.shape]
            own_ids.copy_(ids)
            own_gold.copy_(gold)
            graph.replay()
            return
        side, graph = torch.cuda.Stream(), torch.cuda.CUDAGraph()
        side.wait_stream(torch.cuda.current_stream())
        with torch.cuda.stream(side):
            self.step(ids, gold)
        torch.cuda.current_stream().wait_stream(side)
        self.optimiser.zero_grad()
        with torch.cuda.graph(graph, pool=self.pool):
            self.step(ids, gold)
        self.graphs[ids.shape] = (graph, ids, gold)

    def trial(self, seed: int) -> float:
        """The share of test examples that are exactly right. Seeds 0 to 3 order the batches, so graphs come again."""
        with torch.no_grad():
            torch._foreach_copy_(list(self.model.parameters()), self.start)
            head = self.model.qa_outputs if self.job.questions else self.model.classifier
            head.weight.normal_(0, 0.02)
            if state := [tensor for own in self.optimiser.state.values() for tensor in own.values()]:
                torch._foreach_zero_(state)
        self.model.train()
        order, train = random.Random(seed % 4), list(self.train)
        for _ in range(self.job.epochs):
            order.shuffle(train)
            for at in range(0, len(train), self.job.batch):
                (self.replay if self.job.best else self.step)(*self.padded(train[at : at + self.job.batch]))
        self.model.eval()
        with torch.no_grad():
            right = [[(self.scores(ids).argmax(1) == gold).all(1) for ids, gold in part] for part in self.held_out]
        return 100 * float(torch.cat(right[-1]).float().mean())


def main() -> None:
    job = Job(**json.loads(sys.argv[1]))
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    torch.set_num_threads(1)
    torch.manual_seed(job.seed)
    torch.backends.cuda.matmul.allow_tf32 = True
    trainer = Trainer(job)
    # No graph is recorded in the timed trials.
    for seed in range(min(job.trials, 4) if job.best else 1):
        trainer.trial(seed)
    print("ready", flush=True)
    if sys.stdin.readline():
        print(json.dumps([trainer.trial(seed) for seed in range(job.trials)]), flush=True)


if __name__ == "__main__":
    main()
