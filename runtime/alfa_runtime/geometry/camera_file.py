"""A camera's calibration as the usual tools write it: OpenCV, ROS, Kalibr, Open3D and others."""

import re
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

import yaml

from alfa_runtime.common.base import AlfaError, PathLike
from alfa_runtime.common.files import MOST_SETTINGS_MB, bare_name, read_fields, read_text

_NAMES = {
    "fx": ("fx", "fu", "flx"),
    "fy": ("fy", "fv", "fly"),
    "cx": ("cx", "cu", "ppx"),
    "cy": ("cy", "cv", "ppy"),
    "width": ("width", "imagewidth", "w"),
    "height": ("height", "imageheight", "h"),
}
_MATRIX = "cameramatrix", "intrinsicmatrix", "intrinsics", "mtx", "k"
_SIZE = "resolution", "cameraresolution"
_DISTORTION = (
    "distortion", "distortioncoefficients", "distortioncoeffs", "distcoeffs", "distcoeff",
    "distcoefs", "dist", "coeffs", "d",
)  # fmt: skip
_TERMS = {False: ("k1", "k2", "p1", "p2", "k3", "k4", "k5", "k6"), True: ("k1", "k2", "k3", "k4")}
"""In OpenCV's order, for a pinhole and for a fisheye."""

_MODEL = "distortionmodel", "cameramodel", "model", "type"
_FISHEYE = re.compile(r"(opencv)?fisheye|equi(distant)?|kannalabrandt\d?|kb4")
_PINHOLE = re.compile(r"|none|plumbbob|rationalpolynomial|radtan|radialtangential|brownconrady")
_OTHER_LENS = re.compile(r"omni|mei|eucm|ds|doublesphere|fov|ftheta|equirectangular|inverse.*")
_LIKE_DISTORTION = re.compile(r"distort|coef|^dist(?!ance)|radial|tangential")
_MOST_NUMBERS = 16


class _Entries:
    """A file's values by name, whatever the letter case and the punctuation. A tool may put its
    camera in a section, such as cam0, so those are searched after the top."""

    def __init__(self, path: PathLike) -> None:
        self.path, top = path, _document(path)
        sections = {id(each): each for each in top.values() if isinstance(each, dict)}.values()
        self._levels = [
            [
                (bare_name(str(key).rpartition(".")[2]), key, part[key])
                for part in level
                for key in part
            ]
            for level in ([top], sections)
        ]

    def get(self, *names: str) -> Any:
        for level in self._levels:
            found = [(key, value) for name, key, value in level if name in names]
            if any(self.numbers(*each) != self.numbers(*found[0]) for each in found[1:]):
                raise AlfaError(
                    f"{self.path} gives {found[0][0]} twice, as it would for several cameras. "
                    "Keep only the one that took the frames."
                )
            if found:
                return found[0][1]
        return None

    def words(self, *names: str) -> list[str]:
        values = (value for level in self._levels for name, _, value in level if name in names)
        return [bare_name(str(value)) for value in values if isinstance(value, str | int)]

    def numbers(self, key: object, value: Any) -> list[float]:
        """Flatten a number, a list, a matrix or space-separated text to a list of floats."""
        value = value.get("data", "?") if isinstance(value, dict) else value
        value = value.replace(",", " ").split() if isinstance(value, str) else value
        rows = value[:_MOST_NUMBERS] if isinstance(value, list) else [value] * (value is not None)
        try:
            return [float(x) for row in rows for x in (row if isinstance(row, list) else [row])]
        except (TypeError, ValueError) as error:
            raise AlfaError(f"{self.path} is not valid ({key}: it must be numbers).") from error

    def listed(self, *names: str) -> list[float]:
        return self.numbers(names[0], self.get(*names))

    def unread_distortion(self) -> object:
        """The key of something that looks like coefficients, under a name that is not known."""
        known = {*_DISTORTION, *_MODEL, *_MATRIX}
        for name, key, value in (each for level in self._levels for each in level):
            listed = isinstance(value, list) and len(value) in (4, 5, 8, 12, 14)
            small = listed and all(isinstance(x, int | float) for x in value) and abs(value[0]) < 1
            if name not in known and value and (_LIKE_DISTORTION.search(name) or small):
                return key
        return None


def camera_fields(path: PathLike) -> dict[str, Any]:
    """The fields of a `Camera`, not yet validated."""
    entries = _Entries(path)
    fields = {name: entries.get(*others) for name, others in _NAMES.items()}
    if fields["fx"] is None:
        fields |= _from_matrix(entries.listed(*_MATRIX))
    if fields["width"] is None:
        fields |= zip(("width", "height"), entries.listed(*_SIZE), strict=False)

    fisheye = _is_fisheye(entries)
    distortion = entries.listed(*_DISTORTION)
    if not distortion and entries.get("k1") is not None:
        distortion = [sum(entries.listed(term)) for term in _TERMS[fisheye]]
    if not distortion and (key := entries.unread_distortion()):
        raise AlfaError(
            f'{path} has "{key}", which looks like the lens\'s distortion. Give that as '
            '"distortion": [k1, k2, p1, p2, k3], or remove it.'
        )
    if fisheye and not any(distortion[4:]):
        distortion = distortion[:4]
    fields |= {"distortion": distortion, "fisheye": fisheye}
    return {name: value for name, value in fields.items() if value is not None}


def _from_matrix(numbers: list[float]) -> dict[str, float]:
    if len(numbers) == 9:
        # Open3D and MATLAB store it by columns.
        numbers = [numbers[at] for at in ((0, 4, 6, 7) if any(numbers[6:8]) else (0, 4, 2, 5))]
    return dict(zip(_NAMES, numbers, strict=False)) if len(numbers) == 4 else {}


def _is_fisheye(entries: _Entries) -> bool:
    models = entries.words(*_MODEL)
    unknown = [*filter(_OTHER_LENS.fullmatch, models)] or [
        model
        for model in entries.words("distortionmodel")
        if not (_PINHOLE.fullmatch(model) or _FISHEYE.fullmatch(model))
    ]
    if unknown:
        raise AlfaError(
            f'{entries.path} has the lens model "{unknown[0]}". Calibrate with OpenCV\'s pinhole '
            "or fisheye model."
        )
    flags = entries.words("fisheye", "fisheyemodel", "isfisheye")
    return any(map(_FISHEYE.fullmatch, models)) or bool({"1", "true", "yes"} & set(flags))


def _document(path: PathLike) -> dict[Any, Any]:
    suffix = Path(path).suffix.lower()
    if suffix not in (".yml", ".yaml", ".xml"):
        return read_fields(path)
    text = read_text(path, MOST_SETTINGS_MB)
    try:
        if suffix == ".xml":
            top = _from_xml(ElementTree.fromstring(text.lstrip()))
        else:
            # OpenCV's first line is not YAML. This loader builds only text, lists and mappings.
            documents = yaml.load_all(re.sub(r"^\s*%YAML.*", "", text), yaml.BaseLoader)
            top = next(documents, None)
    except (ElementTree.ParseError, yaml.YAMLError, RecursionError) as error:
        cause = " ".join(str(error).split())
        raise AlfaError(f"{path} cannot be read ({cause}). Correct it there.") from error
    return top if isinstance(top, dict) else {}


def _from_xml(element: ElementTree.Element) -> Any:
    return {child.tag: _from_xml(child) for child in element} or (element.text or "").strip()
