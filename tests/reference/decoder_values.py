"""Writes the prompts and greedy tokens of `transformers`, for `src/models/decoder/parity.rs`.

Usage: python3 tests/reference/decoder_values.py tiny      makes the tiny random models in tests/reference/decoders
       python3 tests/reference/decoder_values.py real DIR  writes DIR/decoder/case.json for SmolLM2-135M-Instruct
"""

import json
import sys
from pathlib import Path
from typing import Any

import tokenizers
import torch
import transformers

REAL = "HuggingFaceTB/SmolLM2-135M-Instruct"
TEXTS = [
    "The kettle works well and looks neat.",
    "The lamp broke within a week.",
    "How far is it from Lima to Cusco?",
    "Who wrote the first dictionary of English?",
    "it 's a slow , sad film that never finds its feet",
    "Don't pay $4.50 for O'Neil's café (really)!",
    "Order 1234567 arrived on 3 May 2021, two days late.",
    "The room was clean, the staff were kind, and the station is a short walk away, so we would stay there again.",
    "Das Essen war kalt.",
    "房间很干净。",
]
MESSAGES = [
    f"{task}\n\nText: {text}" for task in ["Paraphrase this text.", "Write a text like this."] for text in TEXTS
]
# It depends on the trimming of blocks, on a special token and on a method of Python's strings.
TEMPLATE = """{{ bos_token }}{% for message in messages %}
  {% if message.role == 'user' %}
user: {{ message['content'].strip() }}{{ eos_token }}
  {% endif %}
{% endfor %}
{% if add_generation_prompt %}assistant:{% endif %}"""


def write_case(source: str, folder: Path, max_new_tokens: int, **extra: str) -> None:
    tokenizer: Any = transformers.AutoTokenizer.from_pretrained(source)
    if not extra:
        # The class that `transformers` picks for Qwen2 would put its own rules in place of the file's.
        tokenizer = transformers.PreTrainedTokenizerFast.from_pretrained(source)
    model: Any = transformers.AutoModelForCausalLM.from_pretrained(source, dtype=torch.float32)
    prompts, completions = [], []
    for message in MESSAGES:
        chat = [{"role": "user", "content": message}]
        inputs = tokenizer.apply_chat_template(chat, add_generation_prompt=True, return_tensors="pt")
        prompt = inputs["input_ids"][0].tolist()
        tokens = model.generate(**inputs, do_sample=False, max_new_tokens=max_new_tokens)[0, len(prompt) :].tolist()
        prompts.append(prompt)
        completions.append([token for token in tokens if token != tokenizer.eos_token_id])
    case = {"messages": MESSAGES, "max_new_tokens": max_new_tokens, "prompts": prompts, "completions": completions}
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "case.json").write_text(json.dumps(case | extra) + "\n")
    print(source, "lengths:", [len(tokens) for tokens in completions])


def make_tiny(family: str, folder: Path) -> None:
    pieces = tokenizers.Tokenizer(tokenizers.models.BPE())
    pieces.pre_tokenizer = tokenizers.pre_tokenizers.ByteLevel(add_prefix_space=False)
    pieces.decoder = tokenizers.decoders.ByteLevel()
    trainer = tokenizers.trainers.BpeTrainer(vocab_size=160, special_tokens=["<s>", "</s>"], show_progress=False)
    pieces.train_from_iterator([*MESSAGES, "user: assistant:"], trainer)
    tokenizer = transformers.PreTrainedTokenizerFast(tokenizer_object=pieces, bos_token="<s>", eos_token="</s>")
    tokenizer.chat_template = TEMPLATE
    tokenizer.save_pretrained(folder)

    # The config has the form of the published models, which `candle-transformers` reads too.
    config: dict[str, Any] = {
        "model_type": family,
        "vocab_size": 160,
        "hidden_size": 32,
        "intermediate_size": 24,
        "num_hidden_layers": 2,
        "num_attention_heads": 4,
        "num_key_value_heads": 2,
        "max_position_embeddings": 512,
        "hidden_act": "silu",
        "rms_norm_eps": 1e-5,
        "rope_theta": 500.0,
        "bos_token_id": 0,
        "eos_token_id": 1,
        "tie_word_embeddings": family == "qwen2",
    }
    if family == "llama":
        scaling = {"factor": 8.0, "low_freq_factor": 1.0, "high_freq_factor": 4.0}
        config["rope_scaling"] = scaling | {"rope_type": "llama3", "original_max_position_embeddings": 64}
    else:
        config |= {"use_sliding_window": False, "sliding_window": 512, "max_window_layers": 2}
    (folder / "config.json").write_text(json.dumps(config, indent=1) + "\n")
    torch.manual_seed(1)
    model = transformers.AutoModelForCausalLM.from_config(transformers.AutoConfig.from_pretrained(folder))
    for name, parameter in model.named_parameters():
        torch.nn.init.normal_(parameter, mean=1.0 if "norm" in name else 0.0, std=0.3)
    model.save_pretrained(folder)
    (folder / "config.json").write_text(json.dumps(config, indent=1) + "\n")


if sys.argv[1] == "tiny":
    for family in ["llama", "qwen2"]:
        place = Path(__file__).parent / "decoders" / family
        make_tiny(family, place)
        write_case(str(place), place, 12)
else:
    write_case(REAL, Path(sys.argv[2]) / "decoder", 40, model=REAL)
