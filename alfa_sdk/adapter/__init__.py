"""Truncated SVD and the Alfa adapter, for any torch model made of Conv2d and Linear layers."""

from alfa_sdk.adapter.alfa import Alfa, AlfaConfig, inject, merge, mixings
from alfa_sdk.adapter.factored import Factored, factor, mix, multiply_out

__all__ = [
    "Alfa",
    "AlfaConfig",
    "Factored",
    "factor",
    "inject",
    "merge",
    "mix",
    "mixings",
    "multiply_out",
]
