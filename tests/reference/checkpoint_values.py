"""Writes tests/reference/checkpoints: tiny models stored as published ones are, and what `transformers` computes.

xlnet, marian and fsmt have the format of PyTorch before 1.6, and the files and tied weights of xlnet-base-cased,
Helsinki-NLP/opus-mt-en-de and facebook/wmt19-en-de. The others keep a tied matrix under one name only, or have 0 as
their padding token. Each starts from a model that pytorch_values.py or translation_values.py wrote, and each
reference value comes from loading the finished folder. src/models/parity/checkpoints.rs and
src/models/translator/parity.rs check against them.
"""

import json
import shutil
import tempfile
from pathlib import Path
from typing import Any

import torch
import transformers
from pytorch_values import HERE, Settings, Subwords, batches
from safetensors.torch import load_file, save_file
from torch import Tensor
from translation_values import SOURCES, write_case

ROOT = HERE / "checkpoints"
Weights = dict[str, Tensor]


def start(name: str, source: str, files: list[str], **settings: Any) -> tuple[Path, Weights]:
    """A new case's folder with `files` of the model `source` and its config, and that model's weights."""
    folder = ROOT / name
    folder.mkdir(parents=True)
    for file in files:
        shutil.copyfile(HERE / source / file, folder / file)
    config = json.loads((HERE / source / "config.json").read_text()) | settings
    write_json(folder / "config.json", {key: value for key, value in config.items() if value is not None})
    shards = sorted((HERE / source).glob("model*.safetensors"))
    return folder, {name: tensor for shard in shards for name, tensor in load_file(shard).items()}


def write_json(path: Path, value: Any) -> None:
    path.write_text(json.dumps(value) + "\n")


def save_old(folder: Path, weights: Weights) -> None:
    """Saves as `torch.save(model.state_dict())` did before PyTorch 1.6. Tied weights share one storage.

    The published weights were converted from other libraries, which leaves a layer's matrix as a transposed view.
    """
    state: Any = torch.nn.Module().state_dict()
    for name, tensor in weights.items():
        state[name] = tensor.T.contiguous().T if tensor.dim() == 2 and ".layer" in name else tensor
    torch.save(state, folder / "pytorch_model.bin", _use_new_zipfile_serialization=False)


def save_new(folder: Path, weights: Weights) -> None:
    save_file(weights, folder / "model.safetensors", {"format": "pt"})


def load(kind: Any, folder: Path, **options: Any) -> tuple[Any, list[str]]:
    """The model in `folder` as `transformers` reads it, and the names of the weights that the folder lacks.

    `transformers` no longer opens the old format, so PyTorch first converts a copy. That runs the pickle, which is safe
    for a file that this script has just written.
    """
    with tempfile.TemporaryDirectory() as scratch:
        copy = shutil.copytree(folder, Path(scratch, "model"))
        for pickle in copy.glob("pytorch_model.bin"):
            torch.save(torch.load(pickle, weights_only=False), pickle)
        model, loading = kind.from_pretrained(copy, output_loading_info=True, dtype=torch.float32, **options)
    return model, sorted(loading["missing_keys"])


def record_encoder(folder: Path) -> None:
    torch.manual_seed(1)
    model, missing = load(transformers.AutoModelForSequenceClassification, folder, num_labels=3)
    new = {name: model.get_parameter(name) for name in missing}
    assert not any(name.startswith(model.base_model_prefix) for name in new), new.keys()
    tokenize, texts = Subwords(str(folder), Settings()), [pair for batch in batches() for pair in batch]
    with torch.no_grad():
        for parameter in new.values():
            parameter.copy_(torch.randn_like(parameter).mul(0.3).round(decimals=2))
        values = {name: [round(x, 2) for x in parameter.flatten().tolist()] for name, parameter in new.items()}
        model.double().eval()
        outputs = [model(**tokenize([pair])).logits[0].tolist() for pair in texts]
    ids = [tokenize([pair], padding=False)["input_ids"][0] for pair in texts]
    write_json(folder / "case.json", {"texts": texts, "ids": ids, "new": values, "outputs": outputs})


def record_translator(folder: Path, **options: Any) -> None:
    model, missing = load(transformers.AutoModelForSeq2SeqLM, folder)
    assert all("embed_positions" in name for name in missing), missing
    write_case(folder, model, transformers.AutoTokenizer.from_pretrained(folder, **options), SOURCES, 10)


def xlnet() -> None:
    settings = {"architectures": ["XLNetLMHeadModel"], "clamp_len": -1, "untie_r": True}
    folder, bare = start("encoders/xlnet", "models/xlnet", ["spiece.model"], **settings)
    transformers.AutoTokenizer.from_pretrained(folder).backend_tokenizer.save(str(folder / "tokenizer.json"), False)
    words = bare["word_embedding.weight"]
    weights = {f"transformer.{name}": tensor for name, tensor in bare.items()}
    save_old(folder, weights | {"lm_loss.weight": words, "lm_loss.bias": torch.zeros(len(words))})
    record_encoder(folder)


def roberta(name: str, first_token: str) -> None:
    """`pad_token_id` is 0, and the vocabulary starts with `first_token`."""
    folder, weights = start(f"encoders/{name}", "models/roberta", ["vocab.json", "merges.txt"], pad_token_id=0)
    vocabulary = json.loads((folder / "vocab.json").read_text())
    write_json(folder / "vocab.json", vocabulary | {"<s>": vocabulary[first_token], first_token: 0})
    save_new(folder, {name: tensor.half() for name, tensor in weights.items() if "pooler" not in name})
    record_encoder(folder)


def marian() -> None:
    folder, weights = start("translators/marian", "translators/marian", ["source.spm", "vocab.json"])
    shutil.copyfile(folder / "source.spm", folder / "target.spm")
    write_json(folder / "tokenizer_config.json", {"source_lang": "en", "target_lang": "de"})
    model = transformers.AutoModelForSeq2SeqLM.from_pretrained(HERE / "translators/marian")
    for side in ("encoder", "decoder"):
        weights[f"model.{side}.embed_tokens.weight"] = weights["model.shared.weight"]
        weights[f"model.{side}.embed_positions.weight"] = model.state_dict()[f"model.{side}.embed_positions.weight"]
    save_old(folder, weights)
    record_translator(folder)


def fsmt(name: str, kept: list[str]) -> None:
    """All three word matrices are tied, and are stored under the names `kept`."""
    files = ["merges.txt", "vocab-src.json", "vocab-tgt.json"]
    folder, untied = start(f"translators/{name}", "translators/fsmt", files, tie_word_embeddings=True)
    # The target is English too, so that the sources can be decoded.
    write_json(folder / "tokenizer_config.json", {"langs": ["en", "en"], "model_max_length": 80})
    dropped = ("embed_tokens", "embed_positions", "output_projection")
    weights = {name: tensor for name, tensor in untied.items() if not any(part in name for part in dropped)}
    weights |= {f"model.{name}.weight": untied["model.decoder.embed_tokens.weight"] for name in kept}
    if len(kept) == 1:
        save_new(folder, weights)
    else:
        placeholders = {
            f"model.{side}.embed_positions._float_tensor": torch.zeros(1) for side in ("encoder", "decoder")
        }
        save_old(folder, weights | placeholders)
    record_translator(folder)


def t5() -> None:
    """The output layer is its own, as in T5 1.1, and the shared words are stored as the decoder's."""
    settings = {"tie_word_embeddings": False, "scale_decoder_outputs": None}
    folder, weights = start("translators/t5-own-head", "translators/t5", ["spiece.model"], **settings)
    torch.manual_seed(1)
    words = weights.pop("shared.weight")
    save_new(folder, weights | {"decoder.embed_tokens.weight": words, "lm_head.weight": torch.randn_like(words) * 0.2})
    record_translator(folder, extra_ids=0)


def main() -> None:
    transformers.logging.set_verbosity_error()
    shutil.rmtree(ROOT, ignore_errors=True)
    xlnet()
    roberta("roberta-padding-0", "<pad>")
    roberta("roberta-start-0", "<s>")
    marian()
    fsmt("fsmt", ["encoder.embed_tokens", "decoder.embed_tokens", "decoder.output_projection"])
    fsmt("fsmt-decoder-words", ["decoder.embed_tokens"])
    fsmt("fsmt-output-words", ["decoder.output_projection"])
    t5()


if __name__ == "__main__":
    main()
