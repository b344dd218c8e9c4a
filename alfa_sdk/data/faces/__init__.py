"""Labelled faces: our own folders, and the published data sets. Nothing here imports torch."""

from pathlib import Path

from alfa_runtime import Camera, Screen
from alfa_runtime.common.base import AlfaError
from alfa_runtime.geometry.normalise import Normalisation
from alfa_sdk.data.faces.folder import folder_subject, labelled_folders
from alfa_sdk.data.faces.readers import dataset_subjects
from alfa_sdk.data.faces.subject import Subject


def subjects_in(
    data: Path, view: Normalisation, camera: Camera | None = None, screen: Screen | None = None
) -> list[Subject]:
    """The people in `data`, whose patches are made in `view` when they are read."""
    if not data.exists():
        raise AlfaError(f"{data} does not exist. Check the path.")
    if folders := labelled_folders(data):
        return [folder_subject(name, path, view, camera, screen) for name, path in folders.items()]
    if not (people := dataset_subjects(data, "test")):
        raise AlfaError(
            f"{data} has no targets.csv, and is no known data set. Give a folder of photos with "
            "one (file,x,y), ETH-XGaze, MPIIFaceGaze, or a folder of .label files."
        )
    if camera or screen:
        raise AlfaError(f"{data} has its own cameras and targets. Leave out --camera and --screen.")
    return [person.subject(view) for person in people]
