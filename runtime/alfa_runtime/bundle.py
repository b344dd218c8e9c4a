"""An exported folder, read and checked."""

import hashlib
import logging
from collections.abc import Iterable
from pathlib import Path

import cv2
import numpy as np

from alfa_runtime.angles import error_deg
from alfa_runtime.arrays import Array
from alfa_runtime.backend import Network
from alfa_runtime.errors import AlfaError
from alfa_runtime.files import PathLike, read_file
from alfa_runtime.manifest import MANIFEST, Manifest, Parity, Precision
from alfa_runtime.profile import Profile

_log = logging.getLogger(__name__)


def person_bytes(tensors: Iterable[Array]) -> bytes:
    return b"".join(tensor.astype("<f4").tobytes() for tensor in tensors)


def parity_of(answers: Array, reference: Array, limit_deg: float) -> Parity:
    """Compare two sets of (n, 2) angles. An answer that is not finite is as wrong as can be."""
    errors = np.nan_to_num(error_deg(answers, reference), nan=180)
    return Parity(mean_deg=errors.mean(), max_deg=errors.max(), limit_deg=limit_deg)


class Bundle:
    def __init__(self, folder: PathLike) -> None:
        self.folder = Path(folder)
        path = self.folder / MANIFEST
        if not path.is_file():
            raise AlfaError(
                f"{folder} is not a bundle: it has no {MANIFEST}. Make one with alfa export."
            )
        self.manifest = Manifest.parse(read_file(path), path, "Export the bundle again.")

    def landmarks(self) -> Network:
        return Network(self._read(self.manifest.landmarks.file))

    def probes(self) -> Array:
        """(n, height, width, 3) rendered patches."""
        view = self.manifest.normalisation
        sheet = cv2.imdecode(
            np.frombuffer(self._read(self.manifest.probes), np.uint8), cv2.IMREAD_COLOR
        )
        return np.asarray(sheet).reshape(-1, view.height, view.width, 3)

    def gaze(self, profile: Profile | None = None) -> tuple[Network, Precision]:
        """The gaze network as exported or, given a profile, for that person instead.

        The graph multiplies the person into its weights as it loads. In int8 their activations
        can outgrow the calibrated ranges, so the result must pass the export's check again.
        """
        manifest = self.manifest
        if profile is None:
            person = {manifest.person.file: self._read(manifest.person.file)}
            return Network(self._read(manifest.gaze.file), person), manifest.precision

        shapes = {tensor.name: tensor.shape for tensor in manifest.person.tensors}
        tensors = profile.tensors_for(manifest.model_hash, shapes)
        person = {manifest.person.file: person_bytes(tensors.values())}
        exact = Network(self._read(manifest.gaze_fp32.file), person)
        if manifest.precision == "fp32":
            return exact, "fp32"
        fast, probes = Network(self._read(manifest.gaze.file), person), self.probes()
        parity = parity_of(fast.each(probes), exact.each(probes), manifest.parity.limit_deg)
        if parity.passed:
            return fast, manifest.precision
        _log.warning(
            "%s is %.2f deg off in %s, so it runs in fp32. Export with it to calibrate for it.",
            profile.name, parity.mean_deg, manifest.precision,
        )  # fmt: skip
        return exact, "fp32"

    def _read(self, name: str) -> bytes:
        content = read_file(self.folder / name)
        if hashlib.sha256(content).hexdigest() != self.manifest.sha256.get(name):
            raise AlfaError(f"{self.folder / name} is cut off or altered. Export the bundle again.")
        return content
