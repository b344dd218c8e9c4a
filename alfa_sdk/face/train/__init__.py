"""Training the three face networks. `train_face` is the way in for the gaze network."""

from collections.abc import Callable
from pathlib import Path

from alfa_runtime.common.base import AlfaError
from alfa_sdk.data.faces.readers import dataset_subjects
from alfa_sdk.face.train.base import TrainingFaces
from alfa_sdk.face.train.dataset import error_on, held_out, pretrain
from alfa_sdk.face.train.gaze import train_gaze
from alfa_sdk.training.settings import TrainingSettings


def train_face(
    data: Path, out: Path, settings: TrainingSettings, say: Callable[[str], None], *,
    real: Path | None, start: Path | None, rank: int, hold_out: str | None,
) -> None:  # fmt: skip
    """Train on a published data set or on renders, whichever `data` is, and `say` the error."""
    if people := dataset_subjects(data, "train"):
        if real:
            raise AlfaError(f"--real goes with renders, and {data} is a data set. Leave it out.")
        training, held = held_out(people, hold_out)
        pretrain(training, out, settings, rank, start)
        say(f"Wrote {out}, trained on {len(training)} of {len(people)} people.")
        if held:
            say(f"Its error on the {len(held)} that it never saw is {error_on(held, out):.2f} deg.")
        return
    if hold_out is not None or {"epochs", "factored_epochs"} & settings.model_fields_set:
        raise AlfaError(
            f"epochs and --hold-out are for a data set, and {data} is none. Use --steps."
        )
    settings = settings.with_defaults(steps=7200, batch=24, learning_rate=6e-4)
    error = train_gaze(TrainingFaces.open(data, real), out, settings, rank, start)
    say(f"Wrote {out}. Its error on rendered people that it never saw is {error:.2f} deg.")
