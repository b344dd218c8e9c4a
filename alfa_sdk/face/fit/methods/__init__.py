"""The ways to find each layer's matrix from photos with dots. Register a new one here.

A method takes the model; n patches; their (n, 2) labels; the number of each one's dot; the base
model's (n, 2) predictions; the settings; and the progress. It returns a `FitResult`.
"""

from alfa_sdk.adapter import METHODS
from alfa_sdk.adapter.alfa import Mixer
from alfa_sdk.face.fit.methods.gradient import fit_by_gradient
from alfa_sdk.face.fit.methods.ridge import fit_by_ridge

RIDGE = "ridge"

FIT_METHODS = {
    # Only an adapter that learns a matrix M can be stored as a profile.
    **{name: fit_by_gradient for name, kind in METHODS.items() if issubclass(kind, Mixer)},
    RIDGE: fit_by_ridge,
}
