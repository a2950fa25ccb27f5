"""Has PyTorch and `transformers` compute the values that src/models/parity/classifiers.rs checks against.

pytorch_values.py small      writes tests/reference/models: a tiny random model of each architecture
pytorch_values.py tasks      writes tests/reference/tasks: those models with the other heads and losses
pytorch_values.py real DIR   writes the same for published checkpoints, and their token ids on ../shared/data

Each case is a folder with case.json (the model, the batches as text and as token ids, the optimiser's settings and
the loss of each step) and expected.safetensors (the outputs, the gradients of the first batch, and the starting values
of any weights that the checkpoint lacks).
"""

import json
import shutil
import sys
import tempfile
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import sentencepiece
import tokenizers
import torch
import transformers
from huggingface_hub import hf_hub_download
from safetensors.torch import save_file
from torch import Tensor, nn

HERE = Path(__file__).resolve().parent
SHARED = HERE.parents[2] / "shared" / "data"
STEPS = 20
TEXTS = [
    "A fine film.",
    "The plot was thin, and the acting was no better than the plot.",
    "good",
    "Nobody expected the café to sell 1,200 cups on its first morning!",
    "It rains.",
    "She said ``no'' twice, then left  for the coast without a word to any of us or to the cat.",
    "Bad, dull and long.",
    "We liked the music more than the story.",
]
Pair = tuple[str, str | None]


@dataclass
class Settings:
    outputs: int = 3
    max_length: int = 40
    lowercase: bool | None = None
    learning_rate: float = 2e-3
    decay: float = 0.1
    weight_decay: float = 0.0
    clip: float | None = None
    steps: int = STEPS
    # "one_label", "multi_label" or "tags".
    task: str = "one_label"
    class_weights: list[float] | None = None


def batches() -> list[list[Pair]]:
    """Pairs, and then single texts, all of unequal lengths."""
    return [list(zip(TEXTS[:4], TEXTS[4:], strict=True)), [(text, None) for text in TEXTS[2:7]]]


def sentences() -> list[list[Pair]]:
    """For tagging. Their words are what lies between the spaces."""
    return [[(TEXTS[index], None) for index in batch] for batch in [(0, 2, 6), (7, 4)]]


def loss_of(found: Tensor, settings: Settings) -> Tensor:
    """The targets follow from each row's number."""
    rows = torch.arange(len(found))
    if settings.task == "multi_label":
        present = (rows[:, None] + 1) >> torch.arange(settings.outputs) & 1
        return nn.BCEWithLogitsLoss()(found, present.double())
    if settings.outputs == 1:
        return nn.functional.mse_loss(found[:, 0], rows.double() / 2)
    weights = torch.tensor(settings.class_weights).double() if settings.class_weights else None
    return nn.CrossEntropyLoss(weight=weights)(found, rows % settings.outputs)


class Subwords:
    def __init__(self, source: str, settings: Settings) -> None:
        self.tokenizer = transformers.AutoTokenizer.from_pretrained(source)
        self.settings = settings
        kind = transformers.AutoConfig.from_pretrained(source).model_type
        self.segments = kind in ("bert", "xlnet")

    def __call__(self, batch: list[Pair], padding: bool = True) -> dict[str, Any]:
        sides = [
            [text.lower() if self.settings.lowercase else text for text in side if text]
            for side in zip(*batch, strict=True)
        ]
        return dict(
            self.tokenizer(
                *[side for side in sides if side],
                truncation=True,
                max_length=self.settings.max_length,
                padding=padding,
                return_token_type_ids=self.segments,
                return_tensors="pt" if padding else None,
            )
        )

    def words(self, batch: list[Pair], padding: bool = True) -> dict[str, Any]:
        """Also gives `starts`, which marks the first token of each word."""
        texts = [text.lower() if self.settings.lowercase else text for text, _ in batch]
        words = [[" " + word for word in text.split()] for text in texts]
        inputs = self.tokenizer(
            words,
            is_split_into_words=True,
            padding=padding,
            return_token_type_ids=self.segments,
            return_tensors="pt" if padding else None,
        )
        owners = [inputs.word_ids(index) for index in range(len(batch))]
        starts = [[word is not None and own.index(word) == at for at, word in enumerate(own)] for own in owners]
        return dict(inputs) | {"starts": starts}


class Untrained(nn.Module):
    """The LSTM and the CNN of Wei and Zou 2019, over fixed word vectors, one text at a time."""

    def __init__(self, kind: str, vectors: Tensor, outputs: int) -> None:
        super().__init__()
        self.kind, self.vectors = kind, vectors
        if kind == "lstm":
            self.first = nn.LSTM(vectors.shape[1], 64, bidirectional=True)
            self.second = nn.LSTM(128, 32, bidirectional=True)
            # Keras has one bias where PyTorch has two.
            for name, parameter in self.named_parameters():
                if "bias_hh" in name:
                    parameter.requires_grad_(False).zero_()
        else:
            self.filters = nn.Linear(5 * vectors.shape[1], 128)
        self.hidden = nn.Linear(64 if kind == "lstm" else 128, 20)
        self.output = nn.Linear(20, outputs)

    def features(self, ids: list[int]) -> Tensor:
        x = self.vectors[ids]
        if self.kind == "lstm":
            return torch.cat(list(self.second(self.first(x)[0])[1][0]))
        kernel = self.filters.weight.view(128, 5, -1).transpose(1, 2)
        return nn.functional.conv1d(nn.functional.pad(x.T, (0, 4)), kernel, self.filters.bias).relu().amax(1)

    def each_token(self, ids: list[int]) -> Tensor:
        kernel = self.filters.weight.view(128, 5, -1).transpose(1, 2)
        return nn.functional.conv1d(self.vectors[ids].T, kernel, self.filters.bias, padding=2).relu().T

    def forward(self, ids: list[list[int]], tags: bool = False) -> Tensor:
        features = torch.cat([self.each_token(one) if tags else self.features(one)[None] for one in ids])
        outputs: Tensor = self.output(self.hidden(features).relu())
        return outputs


def record(folder: Path, model: nn.Module, inputs: list[dict[str, Any]], case: dict[str, Any], new: set[str]) -> None:
    """Dropout is off. The arithmetic is in double precision, so that the reference's own rounding does not count."""
    settings = Settings(**case["settings"])
    model.double().eval()
    trained = {name: parameter for name, parameter in model.named_parameters() if parameter.requires_grad}
    expected = {f"start.{name}": trained[name].detach().clone() for name in new}

    def outputs(index: int) -> Tensor:
        given = dict(inputs[index])
        starts = given.pop("starts", None)
        result = model(**given)
        logits: Tensor = getattr(result, "logits", result)
        return logits[torch.tensor(starts)] if starts else logits

    with torch.no_grad():
        expected |= {f"outputs.{index}": outputs(index) for index in range(len(inputs))}
    decayed = {name for name, p in trained.items() if p.dim() > 1 and not name.endswith("_bias")}
    groups = [
        {"params": [trained[name] for name in trained if name in decayed], "weight_decay": settings.weight_decay},
        {"params": [trained[name] for name in trained if name not in decayed], "weight_decay": 0.0},
    ]
    optimiser = torch.optim.AdamW(groups, lr=settings.learning_rate)
    schedule = torch.optim.lr_scheduler.ExponentialLR(optimiser, settings.decay ** (1 / STEPS))
    case["losses"] = []
    for step in range(settings.steps):
        loss = loss_of(outputs(step % len(inputs)), settings)
        optimiser.zero_grad()
        loss.backward()
        if step == 0:
            expected |= {f"gradient.{name}": p.grad.clone() for name, p in trained.items() if p.grad is not None}
        if settings.clip:
            nn.utils.clip_grad_norm_(trained.values(), settings.clip)
        optimiser.step()
        schedule.step()
        case["losses"].append(loss.item())
    folder.mkdir(parents=True, exist_ok=True)
    save_file({name: tensor.float().contiguous() for name, tensor in expected.items()}, folder / "expected.safetensors")
    (folder / "case.json").write_text(json.dumps(case) + "\n")


def pretrained_case(folder: Path, source: str, settings: Settings, repeats: int = 1) -> None:
    """Each first text is repeated so many times, which makes some of them longer than a window of local attention."""
    torch.manual_seed(1)
    tags, subwords = settings.task == "tags", Subwords(source, settings)
    auto = transformers.AutoModelForTokenClassification if tags else transformers.AutoModelForSequenceClassification
    model, loading = auto.from_pretrained(
        source, num_labels=settings.outputs, output_loading_info=True, dtype=torch.float32
    )
    tokenize, texts = (subwords.words, sentences()) if tags else (subwords, batches())
    texts = [[(" ".join([first] * repeats), second) for first, second in batch] for batch in texts]
    case = {
        "model": None if Path(source) == folder else source.removeprefix(f"{HERE.parents[1]}/"),
        "settings": asdict(settings),
        "batches": texts,
        "ids": [tokenize(batch, padding=False)["input_ids"] for batch in texts],
    }
    record(folder, model, [tokenize(batch) for batch in texts], case, set(loading["missing_keys"]))


def write_vocabulary(folder: Path, kind: str) -> int:
    """Only the bare vocabulary files, if the family has such files. Returns the number of tokens."""
    if kind == "modernbert":
        merged = tokenizers.ByteLevelBPETokenizer()
        merged.train_from_iterator(
            TEXTS, 300, special_tokens=["[PAD]", "[CLS]", "[SEP]", "[MASK]"], show_progress=False
        )
        merged.post_processor = tokenizers.processors.TemplateProcessing(
            "[CLS] $A [SEP]", "[CLS] $A [SEP] $B [SEP]", [("[CLS]", 1), ("[SEP]", 2)]
        )
        merged.save(str(folder / "tokenizer.json"), pretty=False)
        reading = {"tokenizer_class": "PreTrainedTokenizerFast", "pad_token": "[PAD]"}
        (folder / "tokenizer_config.json").write_text(json.dumps(reading) + "\n")
        return int(merged.get_vocab_size())
    if kind in ("bert", "distilbert"):
        pieces = tokenizers.BertWordPieceTokenizer()
        pieces.train_from_iterator(TEXTS, vocab_size=110, show_progress=False)
        pieces.save_model(str(folder))
        return int(pieces.get_vocab_size())
    if kind == "roberta":
        pairs = tokenizers.ByteLevelBPETokenizer()
        special = ["<s>", "<pad>", "</s>", "<unk>", "<mask>"]
        pairs.train_from_iterator(TEXTS, vocab_size=300, special_tokens=special, show_progress=False)
        pairs.save_model(str(folder))
        return int(pairs.get_vocab_size())
    with (folder / ("spiece.model" if kind == "xlnet" else "sentencepiece.bpe.model")).open("wb") as file:
        sentencepiece.SentencePieceTrainer.train(
            sentence_iterator=iter([*TEXTS, '"']),
            model_writer=file,
            vocab_size=62,
            control_symbols=["<cls>", "<sep>", "<pad>", "<mask>", "<eod>", "<eop>"] if kind == "xlnet" else [],
            # The full table of character mappings is a quarter of a megabyte. The published tokenizers test it.
            normalization_rule_tsv=write_rules(),
            minloglevel=2,
        )
    return 64


def write_rules() -> str:
    path = Path(tempfile.gettempdir()) / "rules.tsv"
    path.write_text("21\t2E\n")
    return str(path)


def small_case(folder: Path, kind: str, settings: Settings, **changes: Any) -> None:
    folder.mkdir(parents=True)
    sizes: dict[str, Any] = {
        "hidden_size": 20,
        "num_hidden_layers": 2,
        "num_attention_heads": 2,
        "intermediate_size": 28,
    }
    sizes |= {"max_position_embeddings": 44, "type_vocab_size": 2 if kind == "bert" else 1}
    if kind == "distilbert":
        sizes = {"dim": 20, "n_layers": 2, "n_heads": 2, "hidden_dim": 28, "max_position_embeddings": 44}
    elif kind == "xlnet":
        sizes = {"d_model": 20, "n_layer": 2, "n_head": 2, "d_head": 10, "d_inner": 28, "clamp_len": 25}
    elif kind == "xlm-roberta":
        sizes["hidden_act"] = "gelu_new"
    elif kind == "modernbert":
        # The middle layer is local, and its window is much shorter than most of the texts.
        del sizes["type_vocab_size"]
        sizes |= {"num_hidden_layers": 3, "global_attn_every_n_layers": 2, "local_attention": 8}
        sizes |= {"global_rope_theta": 500.0, "local_rope_theta": 20.0, "classifier_pooling": "mean"}
        sizes |= {"pad_token_id": 0, "bos_token_id": 1, "cls_token_id": 1, "eos_token_id": 2, "sep_token_id": 2}
    config = transformers.AutoConfig.for_model(kind, vocab_size=write_vocabulary(folder, kind), **sizes | changes)
    torch.manual_seed(1)
    model = transformers.AutoModel.from_config(config)
    with torch.no_grad():
        for name, parameter in model.named_parameters():
            parameter.normal_(1.0 if "norm.weight" in name.lower() else 0.0, 0.2)
    # Each way of storing weights gets a turn.
    model.save_pretrained(folder, max_shard_size="20KB" if kind == "roberta" else "1GB")
    if kind == "distilbert":
        (folder / "model.safetensors").unlink()
        torch.save(model.state_dict(), folder / "pytorch_model.bin")
    if kind == "modernbert" and changes:
        # This is how the published checkpoints, from before `transformers` 5, give the same settings.
        written = json.loads((folder / "config.json").read_text())
        del written["layer_types"], written["rope_parameters"]
        (folder / "config.json").write_text(json.dumps(written | sizes | changes, indent=2) + "\n")
    pretrained_case(folder, str(folder), settings)


def untrained_case(folder: Path, kind: str, settings: Settings) -> None:
    torch.manual_seed(1)
    words = "a fine film the plot was thin good it rains".split()
    vectors = torch.cat([torch.zeros(1, 3), torch.randn(len(words), 3)]).double().round(decimals=3)
    folder.mkdir(parents=True)
    rows = zip(words, vectors[1:].tolist(), strict=True)
    (folder / "vectors.txt").write_text("".join(f"{word} {' '.join(map(str, row))}\n" for word, row in rows))
    texts: list[list[Pair]] = [
        [("a fine film", "the plot was thin"), ("good", "it rains"), ("the film was good", "a plot")],
        [("good", None), ("the plot was unheard of a thin film", None), ("it rains", None)],
    ]

    tags = settings.task == "tags"
    if tags:
        texts = [[(first, None) for first, _ in batch] for batch in texts]

    def encode(pair: Pair) -> list[int]:
        return [words.index(word) + 1 if word in words else 0 for word in " | ".join(filter(None, pair)).split()]

    ids = [[encode(pair) for pair in batch] for batch in texts]
    model = Untrained(kind, vectors, 3)
    case = {"model": kind, "settings": asdict(settings), "batches": texts, "ids": ids}
    new = {name for name, parameter in model.named_parameters() if parameter.requires_grad}
    record(folder, model, [{"ids": batch, "tags": tags} for batch in ids], case, new)


def small() -> None:
    root = HERE / "models"
    shutil.rmtree(root, ignore_errors=True)
    small_case(root / "bert", "bert", Settings())
    small_case(root / "roberta", "roberta", Settings(outputs=1, weight_decay=0.5, clip=0.5))
    small_case(root / "xlm-roberta", "xlm-roberta", Settings(outputs=2))
    small_case(root / "distilbert", "distilbert", Settings(weight_decay=0.5))
    small_case(root / "xlnet", "xlnet", Settings(lowercase=True, weight_decay=0.1, clip=0.1))
    small_case(root / "modernbert", "modernbert", Settings(weight_decay=0.1, clip=1.0))
    untrained_case(root / "lstm", "lstm", Settings())
    untrained_case(root / "cnn", "cnn", Settings())


def tasks() -> None:
    root, models = HERE / "tasks", HERE / "models"
    shutil.rmtree(root, ignore_errors=True)
    pretrained_case(root / "class-weights", str(models / "bert"), Settings(class_weights=[0.3, 1.0, 4.0]))
    pretrained_case(root / "multi-label", str(models / "distilbert"), Settings(task="multi_label"))
    for kind in ["bert", "roberta", "distilbert", "xlnet", "modernbert"]:
        settings = Settings(task="tags", lowercase=True if kind == "xlnet" else None)
        pretrained_case(root / f"{kind}-tags", str(models / kind), settings)
    first_token = {"classifier_pooling": "cls", "classifier_bias": True, "classifier_activation": "silu"}
    small_case(root / "modernbert-first-token", "modernbert", Settings(task="multi_label"), **first_token)
    untrained_case(root / "cnn-tags", "cnn", Settings(task="tags"))


def shared_texts() -> list[list[Pair]]:
    def rows(pattern: str) -> list[str]:
        files = [path.read_bytes().decode("utf-8", "replace") for path in sorted(SHARED.glob(pattern))]
        return [line for text in files for line in text.split("\n") if line]

    singles: list[Pair] = [(line.split(" ", 1)[1], None) for line in rows("sst2/stsa.*") + rows("trec/*.label")]
    return [singles, [(line.split("\t")[5], line.split("\t")[6]) for line in rows("stsb/original/sts-*.tsv")]]


def real(root: Path) -> None:
    tiny = "google/bert_uncased_L-2_H-128_A-2"
    pretrained_case(root / "models" / "bert-tiny", tiny, Settings(learning_rate=1e-4))
    pretrained_case(root / "tagger", "dslim/bert-base-NER", Settings(outputs=9, task="tags", steps=0))
    modern = "answerdotai/ModernBERT-base"
    pretrained_case(root / "modernbert", modern, Settings(steps=0, max_length=300), repeats=5)
    others = {
        "google-bert/bert-base-uncased": ["vocab.txt"],
        "google-bert/bert-base-cased": ["vocab.txt", "tokenizer_config.json"],
        "distilbert/distilbert-base-uncased": [],
        "FacebookAI/roberta-base": ["vocab.json", "merges.txt"],
        "FacebookAI/xlm-roberta-base": ["sentencepiece.bpe.model"],
        "sentence-transformers/all-MiniLM-L6-v2": [],
    }
    texts, tokenised = shared_texts(), []
    for source, bare_files in {tiny: [], modern: [], **others}.items():
        name = source.split("/")[1]
        if source not in (tiny, modern, "google-bert/bert-base-cased"):
            pretrained_case(root / "models" / name, source, Settings(steps=0))
        sources = [source]
        if bare_files:
            bare = root / "tokenizers" / name
            bare.mkdir(parents=True, exist_ok=True)
            for file in ["config.json", *bare_files]:
                shutil.copyfile(hf_hub_download(source, file), bare / file)
            sources.append(str(bare))
        tokenize = Subwords(source, Settings(max_length=100))
        tokenised.append({"sources": sources, "ids": [tokenize(part, padding=False)["input_ids"] for part in texts]})
    (root / "tokens.json").write_text(json.dumps({"texts": texts, "tokenised": tokenised}))


if __name__ == "__main__":
    transformers.logging.set_verbosity_error()
    if sys.argv[1] == "small":
        small()
    elif sys.argv[1] == "tasks":
        tasks()
    else:
        real(Path(sys.argv[2]))
