"""Has `transformers` compute the values that src/models/translator/parity.rs checks against.

translation_values.py small      writes tests/reference/translators: a tiny random Marian, FSMT and T5
translation_values.py real DIR   writes the same for published T5 checkpoints
"""

import json
import shutil
import sys
from pathlib import Path
from typing import Any

import sentencepiece
import torch
import transformers
from pytorch_values import HERE, TEXTS, write_rules

BEAMS = 6
SOURCES = [TEXTS[1], TEXTS[4], "We didn't like the well-known story (at 1,200 words) & left...", TEXTS[7]]


def write_case(folder: Path, model: Any, tokenizer: Any, texts: list[str], limit: int, /, **case: Any) -> None:
    config = model.eval().config
    model.generation_config = transformers.GenerationConfig(
        decoder_start_token_id=config.decoder_start_token_id,
        eos_token_id=config.eos_token_id,
        pad_token_id=config.pad_token_id,
        bad_words_ids=None if config.model_type == "t5" else [[config.pad_token_id]],
        num_beams=BEAMS,
        num_return_sequences=BEAMS,
        early_stopping=True,
        length_penalty=1.0,
        max_new_tokens=limit,
    )

    def generate(batch: list[str]) -> list[list[list[int]]]:
        inputs = tokenizer(batch, padding=True, return_tensors="pt", return_token_type_ids=False)
        rows = [row[1:] for row in model.generate(**inputs).tolist()]
        rows = [row[: row.index(config.eos_token_id) + 1] if config.eos_token_id in row else row for row in rows]
        return [rows[start : start + BEAMS] for start in range(0, len(rows), BEAMS)]

    sequences, ids = generate(texts), tokenizer(texts)["input_ids"]
    assert sequences == [generate([text])[0] for text in texts], "padding changed the reference's own answer"
    logits = []
    for source, found in zip(ids, sequences, strict=True):
        written = torch.tensor([[config.decoder_start_token_id, *found[0]][: 3 if case.get("model") else 9]])
        with torch.no_grad():
            # With its cache on, FSMT leaves out the mask that hides later tokens.
            outputs = model(input_ids=torch.tensor([source]), decoder_input_ids=written, use_cache=False)
        logits.append(outputs.logits[0].tolist())
    case |= {"texts": texts, "ids": ids, "beams": BEAMS, "limit": limit, "sequences": sequences}
    case["logits"] = [[[round(logit, 6) for logit in step] for step in steps] for steps in logits]
    plain = [source[:-1] for source in ids if tokenizer.unk_token_id not in source]
    case["decoded"] = [(source, tokenizer.decode(source)) for source in plain]
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "case.json").write_text(json.dumps(case) + "\n")
    print(folder.name, "lengths", [[len(row) for row in found] for found in sequences])


def write_pieces(path: Path, **options: int) -> list[str]:
    with path.open("wb") as file:
        sentencepiece.SentencePieceTrainer.train(
            sentence_iterator=iter(TEXTS),
            model_writer=file,
            vocab_size=52,
            normalization_rule_tsv=write_rules(),
            minloglevel=2,
            bos_id=-1,
            **options,
        )
    pieces = sentencepiece.SentencePieceProcessor(model_file=str(path))
    return [pieces.id_to_piece(index) for index in range(52)]


def small_case(folder: Path, kind: str) -> None:
    folder.mkdir(parents=True)
    sizes: dict[str, Any] = {"d_model": 12}
    for side in ("encoder", "decoder"):
        sizes |= {f"{side}_layers": 2, f"{side}_attention_heads": 2, f"{side}_ffn_dim": 10}
    tokenizer: Any
    if kind == "marian":
        pieces = [*sorted(write_pieces(folder / "source.spm")), "<pad>"]
        shutil.copyfile(folder / "source.spm", folder / "target.spm")
        (folder / "vocab.json").write_text(json.dumps({piece: index for index, piece in enumerate(pieces)}))
        tokenizer = transformers.MarianTokenizer(
            *(str(folder / name) for name in ["source.spm", "target.spm", "vocab.json"])
        )
        sizes |= {"vocab_size": 53, "pad_token_id": 52, "decoder_start_token_id": 52, "max_position_embeddings": 80}
        sizes |= {"eos_token_id": pieces.index("</s>"), "activation_function": "swish", "scale_embedding": True}
    elif kind == "fsmt":
        merges = ["t h", "th e</w>", "i n", "a s</w>", "w as</w>", "@ -", "@- @</w>", "e r</w>", "o t</w>"]
        letters = sorted(set("".join(SOURCES) + "@;m") - {" "})
        pieces = ["<s>", "<pad>", "</s>", "<unk>", *letters, *(f"{letter}</w>" for letter in letters)]
        pieces += [merge.replace(" ", "") for merge in merges]
        (folder / "merges.txt").write_text("".join(f"{merge} 1\n" for merge in merges))
        for side in ("src", "tgt"):
            (folder / f"vocab-{side}.json").write_text(json.dumps({piece: index for index, piece in enumerate(pieces)}))
        files = [str(folder / name) for name in ["vocab-src.json", "vocab-tgt.json", "merges.txt"]]
        tokenizer = transformers.FSMTTokenizer(["en", "en"], *files)
        sizes |= {"langs": ["en", "de"], "src_vocab_size": len(pieces), "tgt_vocab_size": len(pieces)}
        sizes |= {"max_position_embeddings": 80}
    else:
        write_pieces(folder / "spiece.model", pad_id=0, eos_id=1, unk_id=2)
        tokenizer = transformers.T5Tokenizer.from_pretrained(folder, extra_ids=0)
        sizes = {"d_model": 12, "d_kv": 4, "d_ff": 10, "num_layers": 2, "num_heads": 2, "vocab_size": 52}
        sizes |= {"feed_forward_proj": "gated-gelu", "decoder_start_token_id": 0}
        sizes |= {"relative_attention_num_buckets": 8, "relative_attention_max_distance": 20}
    config = transformers.AutoConfig.for_model(kind, **sizes)
    model = transformers.AutoModelForSeq2SeqLM.from_config(config).eval()
    inputs = tokenizer(SOURCES, padding=True, return_tensors="pt", return_token_type_ids=False)
    # Most random models repeat one token for ever. This looks for one whose beams differ, and end at different lengths.
    for seed in range(1000):
        torch.manual_seed(seed)
        with torch.no_grad():
            for name, parameter in [*model.named_parameters(), *model.named_buffers()]:
                if "embed_positions" not in name:
                    spread = 0.2 if parameter.dim() == 1 or max(parameter.shape) > 40 else 0.5
                    parameter.normal_(1.0 if "norm.weight" in name else 0.0, spread)
        options = {"num_beams": BEAMS, "num_return_sequences": BEAMS, "early_stopping": True, "max_new_tokens": 10}
        rows = [[*row[1:], config.eos_token_id] for row in model.generate(**inputs, **options).tolist()]
        endings = {row.index(config.eos_token_id) for row in rows}
        if len(endings) > 3 and len({tuple(row) for row in rows}) > 18 and config.pad_token_id not in rows[0][:3]:
            break
    model.save_pretrained(folder)
    (folder / "generation_config.json").unlink(missing_ok=True)
    write_case(folder, model, tokenizer, SOURCES, 10)
    (folder / "target.spm").unlink(missing_ok=True)


def main() -> None:
    transformers.logging.set_verbosity_error()
    if sys.argv[1] == "small":
        shutil.rmtree(HERE / "translators", ignore_errors=True)
        for kind in ("marian", "fsmt", "t5"):
            small_case(HERE / "translators" / kind, kind)
        return
    german = ["Was ist die Hauptstadt von Peru?", "Es regnet.", "Uns hat die Musik besser gefallen als die Geschichte."]
    for source, texts in [
        ("google-t5/t5-small", [f"translate English to German: {text}" for text in SOURCES]),
        ("google/flan-t5-small", [f"translate German to English: {text}" for text in german]),
    ]:
        model = transformers.AutoModelForSeq2SeqLM.from_pretrained(source)
        folder = Path(sys.argv[2]) / "translators" / source.split("/")[1]
        write_case(folder, model, transformers.AutoTokenizer.from_pretrained(source), texts, 40, model=source)


if __name__ == "__main__":
    main()
