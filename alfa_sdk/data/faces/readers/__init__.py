"""A reader for each published face data set. Register a new one in `dataset_subjects`."""

from pathlib import Path

from alfa_sdk.data.faces.readers.gazehub import gazehub_people
from alfa_sdk.data.faces.readers.hdf5 import hdf5_person
from alfa_sdk.data.faces.readers.mpii import annotation_in, mpii_person
from alfa_sdk.data.faces.subject import DatasetSubject

_HDF5 = ".h5", ".hdf5", ".mat"


def dataset_subjects(data: Path, part: str) -> list[DatasetSubject]:
    """The people of a data set, or of one of its files; none if `data` is something else.

    Where the labels come in parts, as Gaze360's do, `part` is the one to read: train or test.
    """
    if labels := _files(data, "Label", ".label"):
        chosen = [path for path in labels if path.stem == part] or labels
        return [person for path in chosen for person in gazehub_people(path)]
    folders = [data, *sorted(data.glob("*"))]
    if annotations := list(filter(None, map(annotation_in, folders))):
        return [mpii_person(path) for path in annotations]
    # Only ETH-XGaze's training people have labels.
    return [hdf5_person(path) for path in _files(data, "train", *_HDF5)]


def _files(data: Path, inner: str, *suffixes: str) -> list[Path]:
    """`data` itself, or else such files in it, or else those in its folder `inner`."""
    for paths in [data], data.glob("[!.]*"), data.glob(f"{inner}/[!.]*"):
        if found := [each for each in paths if each.suffix.lower() in suffixes and each.is_file()]:
            return sorted(found)
    return []
