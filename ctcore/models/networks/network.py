"""What every architecture offers to training and scoring. Shapes are named in `layers`."""

from abc import ABC, abstractmethod
from typing import Any

import numpy as np
from torch import Tensor, nn
from torch.nn import functional

from ctcore.models.networks.layers import Linear
from ctcore.models.networks.tokens import Tokens


class Decoder(nn.Module):
    """CLS tokens (M, B, d) -> log frequency (M, B)"""

    def __init__(self, members: int, width: int, frequency: float) -> None:
        super().__init__()
        self.hidden = Linear(members, width, 16)
        self.output = Linear(members, 16, 1)
        # Kept apart from the bias, which weight decay pulls towards zero.
        self.offset = float(np.log(frequency))
        nn.init.zeros_(self.output.bias)
        self.output.weight.data *= 0.1

    def forward(self, tokens: Tensor) -> Tensor:
        log_frequency: Tensor = self.output(functional.gelu(self.hidden(tokens))).squeeze(2)
        return log_frequency.float() + self.offset


class Network(nn.Module, ABC):
    """An ensemble. Every parameter has the members on its first axis."""

    tokens: Tokens
    decoder: Decoder
    chunk: int  # policies scored at a time

    @abstractmethod
    def table(self) -> Any:
        """Whatever depends on the weights alone, computed once for any number of batches."""

    @abstractmethod
    def represent(self, table: Any, codes: Tensor) -> Tensor:
        """c_trans, (M, B, d)"""

    @abstractmethod
    def represent_prior(self, table: Any) -> Tensor:
        """c_prior, (M, 1, d)"""

    @abstractmethod
    def attention(self, table: Any, codes: Tensor) -> Tensor:
        """Each factor's attention, averaged over heads, (M, B, T). The rest of 1 is P."""

    def penalty(self, table: Any) -> Tensor:
        """In units of log-likelihood."""
        return self.tokens.penalty()

    def prior_weight(self, table: Any, codes: Tensor) -> Tensor:
        """P, (M, B)"""
        return 1 - self.attention(table, codes).sum(2)
