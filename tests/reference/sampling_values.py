"""Writes sampling_values.json: the probabilities with which `transformers` draws a token, under several settings."""

import json
from pathlib import Path

import torch
import transformers

HERE = Path(__file__).parent
CONFIGS = [
    {"top_k": 50},
    {"temperature": 0.7, "top_k": 20, "top_p": 0.8, "repetition_penalty": 1.1},
    {"temperature": 0.6, "top_k": 0, "top_p": 0.9},
    {"temperature": 1.5, "top_k": 50, "min_p": 0.1, "repetition_penalty": 1.8},
]


def case(config):
    logits, text = (2 * torch.randn(1, 64)).round(decimals=3), torch.randint(64, (1, 30))
    model = transformers.AutoModelForCausalLM.from_pretrained(HERE / "decoders/qwen2")
    steps = model._get_logits_processor(transformers.GenerationConfig(do_sample=True, **config), device="cpu")
    probabilities = steps(text, logits.clone()).softmax(1)
    rounded = [[round(value, 7) for value in values[0].tolist()] for values in (logits, probabilities)]
    return {"config": config, "logits": rounded[0], "text": text[0].tolist(), "probabilities": rounded[1]}


torch.manual_seed(1)
(HERE / "sampling_values.json").write_text(json.dumps([case(config) for config in CONFIGS]) + "\n")
