"""The outcome decorator and the attention layers of ICL-CT. Shapes are named in `layers`; K is the context's size."""

import math
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional

from ctcore.models.networks.layers import Linear

# Stored models depend on these, and do not hold them.
CONTEXT_LAYERS = 2
OUTCOME_WIDTH = 8


class Neighbours(NamedTuple):
    """Each policy's context, as the layers take it."""

    tokens: Tensor  # (M, B, K, d)
    claims: Tensor  # (B, K)
    exposure: Tensor  # (B, K), zero in an empty place
    expected: Tensor  # (B, K) claims, by the base model
    residuals: Tensor  # (B, T) shrunken log A/E of the whole pool at each of the policy's factor values


class ContextLayers(nn.Module):
    """The layers that attend to a context. They start as the identity, since their output weights are zero."""

    def __init__(self, members: int, width: int, kappa: float) -> None:
        super().__init__()
        self.log_kappa = nn.Parameter(torch.full((members, 1, 1), math.log(kappa)))
        self.outcome_in = Linear(members, 2, OUTCOME_WIDTH)
        self.outcome_out = Linear(members, OUTCOME_WIDTH, width)
        self.query = nn.ModuleList(Linear(members, width, width) for _ in range(CONTEXT_LAYERS))
        self.output = nn.ModuleList(Linear(members, width, width) for _ in range(CONTEXT_LAYERS))
        for parameter in self.output.parameters():
            nn.init.zeros_(parameter)

    def credibility(self, exposure: Tensor) -> Tensor:
        """Return (M, B, K) each neighbour's credibility, v / (v + kappa)."""
        return exposure / (exposure + self.log_kappa.exp())

    def forward(self, target: Tensor, neighbours: Neighbours) -> tuple[Tensor, Tensor]:
        """Return the target's new token (M, B, d), and the attention that it paid each neighbour (M, B, K).

        Keys and values are linear in the decorated tokens, so their weights are folded into the query and the output,
        and the decorator's last layer is applied once to the weighted sum and not K times.
        """
        tokens, claims, exposure, expected, _ = neighbours
        members, policies, size, width = tokens.shape
        surprise = torch.stack([(claims - expected) / (exposure + 1), torch.log1p(claims)], 2).flatten(0, 1)
        outcome = functional.relu(self.outcome_in(surprise.expand(members, -1, -1))).view(members, policies, size, -1)
        credibility = self.credibility(exposure)
        # Distances from the target make "nearer" learnable by a linear query. The target's own is zero.
        offsets = tokens - target[:, :, None]
        mask = torch.where(exposure > 0, 0.0, -torch.inf)
        paid = []
        for query, output in zip(self.query, self.output, strict=True):
            score = (offsets @ query(target)[..., None]).squeeze(3) * width**-0.5 + mask
            weights = functional.pad(score, (1, 0)).softmax(2)[..., 1:]
            credible = weights * credibility
            decoration = (credible[:, :, None] @ outcome).squeeze(2) @ self.outcome_out.weight
            decoration = decoration + credible.sum(2, keepdim=True) * self.outcome_out.bias
            # Neighbours' outcomes differ by little once averaged, so they are magnified to learn at the same pace.
            target = target + output((weights[:, :, None] @ offsets).squeeze(2) + size * decoration)
            paid.append(weights)
        return target, torch.stack(paid).mean(0)
