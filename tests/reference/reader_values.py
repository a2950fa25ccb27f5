"""Has PyTorch compute the values that src/models/parity/readers.rs checks against, in tests/reference/readers.

Each case is a reader built on one of the tiny models of pytorch_values.py, with random weights: NAME.json has the
inputs and the loss of each step, and NAME.safetensors the starting weights and the gradients of the first step.
"""

import json
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import torch
import transformers
from safetensors.torch import save_file
from torch import Tensor, nn

HERE = Path(__file__).parent
LENGTHS = [12, 7, 17]
SPANS = [(3, 5), (0, 0), (9, 9)]
LONGEST = 6


@dataclass
class Case:
    model: str
    experts: int
    gate: str | None
    frozen_experts: bool = False
    frozen_blocks: int = 0
    length_penalty: float = 0.0
    reversal: float = 0.0


CASES = {
    "mixture": Case("distilbert", 3, "encoder", length_penalty=0.7),
    "frozen-experts": Case("bert", 2, "mlp", frozen_experts=True),
    "frozen-blocks": Case("bert", 2, "encoder", frozen_blocks=1),
    "modernbert": Case("modernbert", 2, "mlp", frozen_blocks=1),
    "adversarial": Case("xlnet", 1, None, reversal=0.3),
}


def perceptron(inputs: int, width: int, outputs: int) -> nn.ModuleDict:
    return nn.ModuleDict({"hidden": nn.Linear(inputs, width), "output": nn.Linear(width, outputs)})


class Reader(nn.Module):
    """Takes one sequence at a time, so that nothing is padded."""

    def __init__(self, case: Case) -> None:
        super().__init__()
        self.case = case
        config = transformers.AutoConfig.from_pretrained(HERE / "models" / case.model)
        width = config.hidden_size
        self.experts = [transformers.AutoModelForQuestionAnswering.from_config(config) for _ in range(case.experts)]
        for index, expert in enumerate(self.experts):
            self.add_module(f"expert{index}", expert)
        if case.gate == "encoder":
            encoder = transformers.AutoModelForQuestionAnswering.from_config(config).base_model
            self.gate = nn.ModuleDict({case.model: encoder, "output": nn.Linear(width, case.experts)})
        elif case.gate == "mlp":
            self.gate = perceptron(case.experts * width, width, case.experts)
        else:
            self.discriminator = perceptron(width, width, len(LENGTHS))
        for name, parameter in self.named_parameters():
            nn.init.normal_(parameter, 1.0 if "norm.weight" in name.lower() else 0.0, 0.2)
            in_first_block = case.frozen_blocks and ("embeddings" in name or "layer.0" in name or "layers.0" in name)
            parameter.requires_grad_(not (name.startswith("expert") and (case.frozen_experts or in_first_block)))

    def loss(self, ids: Tensor, segments: Tensor, span: tuple[int, int], domain: int) -> Tensor:
        inputs = {"input_ids": ids[None]}
        if self.case.model in ("bert", "xlnet"):
            inputs["token_type_ids"] = segments[None]
        outputs = [expert(**inputs, output_hidden_states=True) for expert in self.experts]
        scores = torch.stack([torch.cat([output.start_logits, output.end_logits]) for output in outputs])
        summaries = torch.cat([output.hidden_states[-1][0, 0 if self.case.gate else -1] for output in outputs])
        loss = torch.zeros(())
        if self.case.gate == "encoder":
            gate = self.gate["output"](self.gate[self.case.model](**inputs).last_hidden_state[0, 0])
        elif self.case.gate == "mlp":
            gate = self.gate["output"](self.gate["hidden"](summaries).relu())
        else:
            gate = torch.zeros(1, dtype=scores.dtype)
            summaries.register_hook(lambda gradient: -self.case.reversal * gradient)
            told = self.discriminator["output"](self.discriminator["hidden"](summaries).relu())
            loss = nn.functional.cross_entropy(told, torch.tensor(domain))
        mixed = torch.einsum("e,est->st", gate.softmax(0), scores)
        starts, ends = mixed.softmax(1)
        distances = torch.arange(len(ids))[None] - torch.arange(len(ids))[:, None]
        surplus = (distances - (span[1] - span[0])).clamp(min=0) * (distances < LONGEST)
        penalty = self.case.length_penalty * (span != (0, 0)) * (starts @ surplus.double() @ ends)
        total: Tensor = loss + nn.functional.cross_entropy(mixed, torch.tensor(span)) + penalty
        return total


def record(name: str, case: Case) -> None:
    torch.manual_seed(1)
    reader = Reader(case).double().eval()
    ids = [torch.randint(5, 60, (length,)) for length in LENGTHS]
    segments = [(torch.arange(length) > 2).long() for length in LENGTHS]
    named = {name if case.gate else name.removeprefix("expert0."): p for name, p in reader.named_parameters()}
    tensors = {f"start.{name}": parameter.detach().clone() for name, parameter in named.items()}
    decayed = {name for name, parameter in named.items() if parameter.dim() > 1 and not name.endswith("_bias")}
    groups = [
        {"params": [p for name, p in named.items() if (name in decayed) == decays], "weight_decay": 0.5 * decays}
        for decays in (True, False)
    ]
    optimiser = torch.optim.AdamW(groups, lr=2e-3)
    losses = []
    for step in range(5):
        optimiser.zero_grad()
        loss = torch.stack([reader.loss(*each) for each in zip(ids, segments, SPANS, range(3), strict=True)]).mean()
        loss.backward()
        if step == 0:
            tensors |= {f"gradient.{name}": p.grad.clone() for name, p in named.items() if p.grad is not None}
        optimiser.step()
        losses.append(loss.item())
    inputs: dict[str, Any] = {"ids": [one.tolist() for one in ids], "segments": [one.tolist() for one in segments]}
    described = asdict(case) | inputs | {"spans": SPANS, "longest": LONGEST, "losses": losses}
    (HERE / "readers").mkdir(exist_ok=True)
    (HERE / "readers" / f"{name}.json").write_text(json.dumps(described) + "\n")
    save_file({key: value.float().contiguous() for key, value in tensors.items()}, HERE / f"readers/{name}.safetensors")


if __name__ == "__main__":
    for name, case in CASES.items():
        record(name, case)
