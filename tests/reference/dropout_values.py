"""Writes dropout_values.json: the outputs of each tiny transformer of pytorch_values.py on one input, with dropout.

PyTorch's dropout is replaced by the masks of src/nn/mask.rs. The outputs then match only if a model here drops out in
exactly the places where `transformers` does, and in the same order.
"""

import json
from pathlib import Path
from typing import Any

import numpy as np
import torch
import transformers
from pytorch_values import HERE, Settings, Subwords, batches
from safetensors.torch import load_file
from torch import Tensor, nn

RATE, KEY = 0.2, 5


class Masks:
    def __init__(self, tokens: int) -> None:
        self.state, self.tokens, self.in_last_layer = KEY, tokens, False

    def draw(self, *shape: int) -> Tensor:
        self.state = (self.state + 0x9E3779B97F4A7C15) % 2**64
        z = (self.state ^ self.state >> 30) * 0xBF58476D1CE4E5B9 % 2**64
        z = (z ^ z >> 27) * 0x94D049BB133111EB % 2**64
        z ^= z >> 31
        x = np.arange(np.prod(shape), dtype=np.uint32) + np.uint32(z % 2**32)
        x = (x ^ x >> 16) * np.uint32(0x7FEB352D) ^ np.uint32(z >> 32)
        x = (x ^ x >> 15) * np.uint32(0x846CA68B)
        return torch.tensor(x >= int(float(np.float32(RATE)) * 2**32)).reshape(shape) / (1 - RATE)

    def dropout(self, x: Tensor, *_: Any, **__: Any) -> Tensor:
        if self.in_last_layer:
            # Only the summary token's row is computed here, so the mask has one row.
            return x * (self.draw(x.shape[1], 1, x.shape[3]) if x.dim() == 4 else self.draw(x.shape[-1]))
        if len(x) == 2 * self.tokens:
            # These are XLNet's distances. `transformers` has them in falling order, after one that is never read.
            return x * torch.cat([torch.ones_like(x[:1]), self.draw(len(x) - 1, *x.shape[1:]).flip(0)])
        return x * self.draw(*x.shape)


def outputs(folder: Path) -> list[float]:
    settings = Settings(**json.loads((folder / "case.json").read_text())["settings"])
    config = transformers.AutoConfig.from_pretrained(folder, num_labels=settings.outputs)
    # ModernBERT leaves out one of its dropouts when this is zero, as it is by default.
    config.attention_dropout = RATE
    model = transformers.AutoModelForSequenceClassification.from_pretrained(
        folder, config=config, attn_implementation="eager"
    )
    stored = load_file(folder / "expected.safetensors").items()
    model.load_state_dict({name[6:]: values for name, values in stored if name.startswith("start.")}, strict=False)
    inputs = Subwords(str(folder), settings)(batches()[0][:1])
    masks = Masks(inputs["input_ids"].shape[1])
    for name, module in model.named_modules():
        if name.endswith(f".layer.{config.num_hidden_layers - 1}"):
            module.register_forward_pre_hook(lambda *_: setattr(masks, "in_last_layer", True))
    nn.functional.dropout = masks.dropout
    found: list[float] = model.double().train()(**inputs).logits[0].tolist()
    return found


if __name__ == "__main__":
    transformers.logging.set_verbosity_error()
    folders = sorted(path.parent for path in HERE.glob("models/*/config.json"))
    values = {folder.name: outputs(folder) for folder in folders}
    (HERE / "dropout_values.json").write_text(json.dumps(values, indent=2) + "\n")
