"""What every architecture offers to training and scoring. Shapes are named in `layers`."""

from abc import ABC, abstractmethod
from typing import Any

import numpy as np
from torch import Tensor, nn

from ctcore.models.networks.layers import Linear
from ctcore.models.networks.settings import DataSize
from ctcore.models.networks.steps import GELU, Operation, run
from ctcore.models.networks.tokens import Tokens

# Stored models depend on this, and do not hold it.
DECODER_WIDTH = 16


class Decoder(nn.Module):
    """The layers from CLS tokens (M, B, d) to log frequency (M, B)."""

    def __init__(self, members: int, width: int, frequency: float) -> None:
        super().__init__()
        self.hidden = Linear(members, width, DECODER_WIDTH)
        self.output = Linear(members, DECODER_WIDTH, 1)
        # Kept apart from the bias, which weight decay pulls towards zero.
        self.offset = float(np.log(frequency))
        nn.init.zeros_(self.output.bias)
        self.output.weight.data *= 0.1

    def steps(self) -> list[Operation]:
        """Return every step but the offset."""
        return [self.hidden, GELU, self.output]

    def forward(self, tokens: Tensor) -> Tensor:
        return run(self.steps(), tokens).squeeze(2).float() + self.offset


class Network(nn.Module, ABC):
    """An ensemble, made from factors, settings and a frequency. Every parameter has the members on its first axis."""

    tokens: Tokens
    decoder: Decoder
    chunk: int  # policies scored at a time
    heavy = False  # whether one member's operations are large enough to fill a machine, or a GPU

    @abstractmethod
    def table(self) -> Any:
        """Return whatever depends on the weights alone, computed once for any number of batches."""

    @abstractmethod
    def represent(self, table: Any, codes: Tensor) -> Tensor:
        """Return (M, B, d) c_trans, each policy's CLS token."""

    @abstractmethod
    def represent_prior(self, table: Any) -> Tensor:
        """Return (M, 1, d) c_prior, the CLS token when no factor is looked at."""

    @abstractmethod
    def attention(self, table: Any, codes: Tensor) -> Tensor:
        """Return each factor's attention, averaged over heads, (M, B, T). The rest of 1 is P."""

    def decode(self, tokens: Tensor, codes: Tensor) -> Tensor:
        """Return log frequency (M, B), from these policies' CLS tokens."""
        return self.decoder.forward(tokens)

    def log_frequency(self, table: Any, codes: Tensor) -> Tensor:
        """Return (M, B) each policy's log frequency."""
        return self.decoder.forward(self.represent(table, codes))

    def prior_log_frequency(self, table: Any) -> Tensor:
        """Return (M,) the prior's log frequency."""
        return self.decoder.forward(self.represent_prior(table))[:, 0]

    def prior_weight(self, table: Any, codes: Tensor) -> Tensor:
        """Return (M, B) P, the weight on the prior."""
        return 1 - self.attention(table, codes).sum(2)

    @staticmethod
    @abstractmethod
    def default_settings(size: DataSize, embedding_dim: int | None) -> dict[str, Any]:
        """Return defaults for the fields of `NetworkSettings`. Some may depend on the user's `embedding_dim`."""

    def penalty(self, table: Any) -> Tensor | float:
        """Return the penalty on the weights, in units of log-likelihood."""
        return 0.0
