"""What is recorded of a tariff or model from outside, and of a portfolio that was re-rated on one."""

from typing import Literal

Gives = Literal["premium", "cost", "frequency"]
