"""The public API is documented, and the reference pages say what the docstrings say."""

import re
import runpy

import pytest

from samples import ROOT

SCRIPT = runpy.run_path(str(ROOT / "scripts" / "write_reference.py"))


@pytest.fixture(scope="module")
def exported():
    objects = [each for _, listed in SCRIPT["public_objects"]() for each in listed]
    return [each for each in objects if each.name != "__version__"]


@pytest.fixture(scope="module")
def public(exported):
    members = (SCRIPT["public_members"](each) for each in exported if each.is_class)
    return exported + [each for listed in members for each in listed if each.lineno]


def test_the_pages_are_up_to_date():
    for path, text in SCRIPT["pages"]().items():
        assert path.read_text("utf-8") == text, "Run: make reference"


def test_everything_public_has_a_docstring_that_names_its_arguments(public):
    assert {"FaceGaze", "fit", "pitch", "adapt"} < {each.name for each in public}
    assert [each.path for each in public if not each.docstring] == []
    unnamed = [
        f"{each.path}({argument.name})"
        for each in public
        if each.is_function
        for argument in each.parameters
        if argument.name not in ("self", "cls")
        and not re.search(rf"`{argument.name}`|^ +{argument.name}:", each.docstring.value, re.M)
    ]
    assert unnamed == []


def test_every_class_of_ours_that_is_returned_is_exported(exported, public):
    sources = [
        path
        for folder in ("alfa_sdk", "export", "runtime")
        for path in (ROOT / folder).rglob("*.py")
    ]
    ours = {
        name for p in sources for name in re.findall(r"^class (\w+)", p.read_text("utf-8"), re.M)
    }
    types = (
        each.returns if each.is_function else each.annotation
        for each in public
        if not each.is_class
    )
    returned = {name for each in types for name in re.findall(r"\w+", str(each))} & ours
    assert {"Face", "Manifest", "Parity"} < returned
    assert returned <= {each.name for each in exported}
