"""The networks of a face bundle."""

import logging

import cv2
import numpy as np

from alfa_runtime.angles import error_deg
from alfa_runtime.arrays import Array
from alfa_runtime.backend import Network
from alfa_runtime.bundle import Bundle
from alfa_runtime.files import PathLike
from alfa_runtime.manifest import FaceManifest, Parity, Precision
from alfa_runtime.profile import Profile

_log = logging.getLogger(__name__)


def parity_of(answers: Array, reference: Array, limit_deg: float) -> Parity:
    """Compare two sets of (n, 2) angles. An answer that is not finite is as wrong as can be."""
    errors = np.nan_to_num(error_deg(answers, reference), nan=180)
    return Parity(unit="deg", mean=errors.mean(), max=errors.max(), limit=limit_deg)


class FaceBundle(Bundle[FaceManifest]):
    def __init__(self, folder: PathLike) -> None:
        super().__init__(folder, "face", FaceManifest)

    def landmarks(self) -> Network:
        return Network(self.read(self.manifest.landmarks.file))

    def probes(self) -> Array:
        """(n, height, width, 3) rendered patches."""
        view, png = self.manifest.normalisation, self.read(self.manifest.probes)
        sheet = cv2.imdecode(np.frombuffer(png, np.uint8), cv2.IMREAD_COLOR)
        return np.asarray(sheet).reshape(-1, view.height, view.width, 3)

    def gaze(self, profile: Profile | None = None) -> tuple[Network, Precision]:
        """The gaze network as exported or, given a profile, for that person instead.

        The graph multiplies the person into its weights as it loads. In int8 their activations
        can outgrow the calibrated ranges, so the result must pass the export's check again.
        """
        manifest, person = self.manifest, self.person(profile)
        network = Network(self.read(manifest.gaze.file), person)
        if profile is None or manifest.precision == "fp32":
            return network, manifest.precision
        exact, probes = Network(self.read(manifest.gaze_fp32.file), person), self.probes()
        parity = parity_of(network.each(probes), exact.each(probes), manifest.parity.limit)
        if parity.passed:
            return network, manifest.precision
        _log.warning(
            "%s is %s off in %s, so it runs in fp32. Export with it to calibrate for it.",
            profile.name, parity.words(parity.mean), manifest.precision,
        )  # fmt: skip
        return exact, "fp32"
