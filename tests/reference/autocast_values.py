"""Writes autocast_values.json: how far PyTorch's bf16 autocast is from the exact values of each tiny transformer.

A distance is the norm of a difference over the norm of the exact values: of all the first batch's gradients together,
and of the losses of the 20 steps. src/models/parity/cuda.rs allows the CUDA engine twice as much.
"""

import json
from pathlib import Path

import torch
import transformers
from pytorch_values import HERE, STEPS, Settings, Subwords, batches
from safetensors.torch import load_file
from torch import Tensor, nn


def distance(found: Tensor, exact: Tensor) -> float:
    return float((found.double() - exact.double()).norm() / exact.double().norm())


def distances(folder: Path) -> dict[str, float]:
    case, exact = json.loads((folder / "case.json").read_text()), load_file(folder / "expected.safetensors")
    settings = Settings(**case["settings"])
    model = transformers.AutoModelForSequenceClassification.from_pretrained(folder, num_labels=settings.outputs).eval()
    starts = {name.removeprefix("start."): values for name, values in exact.items() if name.startswith("start.")}
    model.load_state_dict(starts, strict=False)
    inputs, trained = [Subwords(str(folder), settings)(batch) for batch in batches()], dict(model.named_parameters())
    decays = [p.dim() > 1 and not name.endswith("_bias") for name, p in trained.items()]
    groups = [
        {"params": [p], "weight_decay": settings.weight_decay * decay}
        for p, decay in zip(trained.values(), decays, strict=True)
    ]
    optimiser = torch.optim.AdamW(groups, lr=settings.learning_rate)
    schedule = torch.optim.lr_scheduler.ExponentialLR(optimiser, settings.decay ** (1 / STEPS))
    losses, found = [], {}
    for step in range(STEPS):
        with torch.autocast("cpu", torch.bfloat16):
            outputs = model(**inputs[step % len(inputs)]).logits.float()
        targets = torch.arange(len(outputs))
        if settings.outputs == 1:
            loss = nn.functional.mse_loss(outputs[:, 0], targets / 2)
        else:
            loss = nn.functional.cross_entropy(outputs, targets % settings.outputs)
        optimiser.zero_grad()
        loss.backward()
        if step == 0:
            names = [name for name, p in trained.items() if p.grad is not None]
            own = torch.cat([trained[name].grad.flatten() for name in names])
            found["gradients"] = distance(own, torch.cat([exact[f"gradient.{name}"].flatten() for name in names]))
        if settings.clip:
            nn.utils.clip_grad_norm_(trained.values(), settings.clip)
        optimiser.step()
        schedule.step()
        losses.append(loss.item())
    return found | {"losses": distance(torch.tensor(losses), torch.tensor(case["losses"]))}


if __name__ == "__main__":
    names = ["bert", "distilbert", "modernbert", "roberta", "xlm-roberta", "xlnet"]
    values = {name: distances(HERE / "models" / name) for name in names}
    (HERE / "autocast_values.json").write_text(json.dumps(values, indent=2) + "\n")
