"""The ego model, as the `Model` protocol has it."""

import os
from collections.abc import Mapping
from pathlib import Path

from alfa_export.precision import Plan
from alfa_runtime import Profile
from alfa_runtime.common.base import AlfaError, Figures, PathLike
from alfa_runtime.common.progress import Progress
from alfa_runtime.formats.manifest import Manifest
from alfa_runtime.sources.labelled import Photos
from alfa_sdk.data.ego.readers import recordings_in
from alfa_sdk.ego.evaluate import evaluate_stream
from alfa_sdk.ego.fit import fit_wearer
from alfa_sdk.ego.importers import import_release
from alfa_sdk.ego.weights import EgoWeights, paced_runner, save_model
from alfa_sdk.models.checkpoints import Checkpoint
from alfa_sdk.models.protocol import EvalOptions, FitOptions


class EgoModel(EgoWeights):
    """ARGaze as a `Model`. The exporter and the baseline load slowly, so they load on use."""

    @staticmethod
    def import_checkpoint(checkpoint: Checkpoint, out: Path, final_norm: bool) -> str:
        save_model(out, import_release(checkpoint, final_norm))
        return "an ego model"

    @staticmethod
    def baseline(bundle: PathLike, backend: str) -> Figures:
        from alfa_sdk.ego.baseline import step_speedup

        return step_speedup(bundle, backend)

    def fit(self, photos: Photos, options: FitOptions, progress: Progress) -> Profile:
        for_faces = options.screen or options.mirrored or options.method not in (None, "alfa")
        if for_faces or options.at_camera or options.targets is not None:
            raise AlfaError("an ego model learns from a recording's own gaze. Give only that.")
        return fit_wearer(self, recordings_in(_path(photos)), progress)

    def export(
        self, folder: Path, profile: Profile | None, plan: Plan, calibration: Photos | None
    ) -> Manifest:
        from alfa_sdk.ego.export import export_model

        video = None if calibration is None else _path(calibration)
        return export_model(self, folder, profile, plan, video)

    def evaluate(self, data: Path, options: EvalOptions) -> Mapping[str, object]:
        stream = paced_runner(self.personalised(options.profile))
        return evaluate_stream(stream, self.config.view, data, options)


def _path(recording: Photos) -> Path:
    if not isinstance(recording, str | os.PathLike):
        raise AlfaError("an ego model takes the path of one recording, not a list of pictures.")
    return Path(recording)
