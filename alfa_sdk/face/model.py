"""The face model, as the `Model` protocol has it."""

from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from pathlib import Path

from alfa_export.precision import Plan
from alfa_runtime import Camera, Profile
from alfa_runtime.common.base import Figures, PathLike
from alfa_runtime.common.progress import Progress
from alfa_runtime.face.fit.faces import faces_of
from alfa_runtime.formats.manifest import Manifest
from alfa_runtime.sources.labelled import Photo, Photos
from alfa_sdk.face.evaluate import Ray, folders_to_score, score_dataset, score_folders
from alfa_sdk.face.fit import fit_person
from alfa_sdk.face.weights import FaceWeights, predict, save_model
from alfa_sdk.models.checkpoints import Checkpoint
from alfa_sdk.models.protocol import EvalOptions, FitOptions
from alfa_sdk.training.devices import best_device


class FaceModel(FaceWeights):
    """The face `Model`. The exporter and the baseline load slowly, so they load on use."""

    @staticmethod
    def import_checkpoint(checkpoint: Checkpoint, out: Path, final_norm: bool) -> str:
        from alfa_sdk.face.importers import import_published

        save_model(out, *import_published(checkpoint))
        return f"a dense face model from {checkpoint.format}. alfa compress makes it small"

    @staticmethod
    def baseline(bundle: PathLike, backend: str) -> Figures:
        from alfa_sdk.face.baseline import fit_speedup, network_speedup

        model = FaceModel.load()
        return network_speedup(bundle, backend, model) | fit_speedup(model)

    def fit(self, photos: Photos, options: FitOptions, progress: Progress) -> Profile:
        return fit_person(self, photos, options, progress)

    def export(
        self, folder: Path, profile: Profile | None, plan: Plan, calibration: Photos | None
    ) -> Manifest:
        from alfa_sdk.face.export import export_model

        return export_model(self, folder, profile, plan, calibration)

    def evaluate(self, data: Path, options: EvalOptions) -> Mapping[str, object]:
        profile = options.profile
        if folders := folders_to_score(data, options):
            setup = profile.setup if profile else None
            return score_folders(partial(model_rays, self, profile), folders, setup, options)
        network = self.personalised(profile).to(best_device())
        return score_dataset(partial(predict, network), self.config.normalisation, data, options)


def model_rays(
    model: FaceWeights,
    profile: Profile | None,
    photos: Sequence[Photo],
    camera: Camera | None,
    mirrored: bool = False,
) -> Iterator[Ray]:
    network = model.personalised(profile)
    read = partial(Photo.read, mirrored=mirrored)
    for _, faces in faces_of(photos, model.view, camera, model.finder, read):
        if faces and faces[0].eyes_visible:
            face = faces[0].patch
            yield face.origin, face.direction_of(predict(network, face.image[None])[0])
        else:
            yield None
