"""The code blocks of the README and of each page in docs/, run as they are written.

A page's blocks run in order, in one folder that starts with the files that they name; a block that
uses SAMPLE is given none. Fits take two steps, and a camera in a Python block is a video.
"""

import csv
import json
import re
import shlex
import shutil
import textwrap

import pytest
import typer.main

from alfa_runtime import Camera, Screen
from alfa_runtime.sources.labelled import read_targets
from alfa_sdk.cli import app
from samples import CALIBRATION, CAMERA, ROOT, SCREEN, TEST

PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted((ROOT / "docs").rglob("*.md"))]

ONLY_PARSED = {
    r"^(train|compress|compare)\b": "it trains",
    r"^(demo|export|bench|simulate)\b": "it is slow, and has tests of its own",
    r"^render\b": "it renders for hours",
    r"^import\b": "it needs a published checkpoint",
    r"^calibrate\b": "it opens a browser",
    r"(?i)xgaze|mpii|gaze360|eyediap": "it needs a published data set",
    r"^run \S+ \d+( |$)": "it opens a camera",
    r"--backend (tensorrt|cuda)": "it needs a GPU",
    r" [A-Z]{3,}\b": "a word in capitals stands for the reader's own data",
}
"""Commands that are not run, and why. The real command line still parses them."""

FILES = {
    "photos": CALIBRATION,
    "test": TEST,
    "photo.jpg": TEST / "00.jpg",
    "camera.json": CAMERA,
    "screen.json": SCREEN,
    "video.mp4": "clip",
    "me.alfa": "profile_file",
    "bundle": "bundle",
    "ego.safetensors": "ego_model",
    "ego-bundle": "ego_bundle",
}
"""What a page may name without making it: a path, or the fixture that gives one."""


def blocks(page, *languages):
    found = re.findall(r"^ *```(\w*)\n(.*?)^ *```", page.read_text("utf-8"), re.M | re.S)
    return [(language, textwrap.dedent(code)) for language, code in found if language in languages]


def each_page(*languages):
    pages = [page for page in PAGES if not languages or blocks(page, *languages)]
    return pytest.mark.parametrize("page", pages, ids=lambda page: page.name)


def commands(script):
    """The arguments of each `alfa` or `-m alfa_…` in a shell script, up to a pipe or the like."""
    pattern = r"(?:(?:^|&& |=\S+ |/bin/)alfa|-m alfa_(?:sdk|runtime)) ([^\n|&;>#]*)"
    return list(map(shlex.split, re.findall(pattern, script.replace("\\\n", " "), re.M)))


def parse(arguments):
    command, rest = typer.main.get_command(app), list(arguments)
    while hasattr(command, "commands"):
        command = command.commands[rest.pop(0)]
    command.make_context(command.name, rest)


@pytest.fixture
def clip(video, face):
    return video([face] * 3)


@pytest.fixture
def provide(request, tmp_path, monkeypatch):
    """Copies into the working folder each of FILES that some code names, and that it lacks."""
    desk = tmp_path / "desk"
    desk.mkdir()
    monkeypatch.chdir(desk)

    def provide(code):
        for name in FILES.keys() & re.findall(r"[\w.-]+", code):
            if not (desk / name).exists():
                given = FILES[name]
                path = request.getfixturevalue(given) if isinstance(given, str) else given
                (shutil.copytree if path.is_dir() else shutil.copy)(path, desk / name)

    return provide


@each_page("python", "sh")
def test_code_runs(page, provide, alfa, brief):
    names = {}
    for language, code in blocks(page, "python", "sh"):
        if language == "python":
            code = re.sub(r"(frames_of|VideoCapture)\(\d+\)", r'\1("video.mp4")', code)
            provide("" if "SAMPLE" in code else code)
            exec(compile(code, f"a block of {page.name}", "exec"), names)
            continue
        for script in re.findall(r"\b(?:examples|benchmarks)/[\w./]+", code):
            assert (ROOT / script).exists()
        for arguments in commands(code):
            line = " ".join(arguments)
            if any(re.search(pattern, line) for pattern in ONLY_PARSED):
                parse(arguments)
            else:
                provide(line)
                ran = alfa(*arguments)
                assert ran.status == 0, f"alfa {line}\n{ran.err}"


def test_a_wrong_option_in_a_command_that_is_not_run_fails():
    script = (
        "pip install . && alfa train ego \\\n DATA --out m  # why\npython -m alfa_sdk demo --fast"
    )
    right, wrong = commands(script)
    parse(right)
    with pytest.raises(Exception, match="--fast"):
        parse(wrong)


@each_page("json", "csv")
def test_data_loads(page, tmp_path):
    for language, text in blocks(page, "json", "csv"):
        path = tmp_path / f"block.{language}"
        path.write_text(text, "utf-8")
        if language == "csv":
            header, *rows = csv.reader(text.splitlines())
            assert {len(row) for row in rows} == {len(header)}
            if header == ["file", "x", "y"]:
                assert len(read_targets(path)) == len(rows)
            continue
        fields = json.loads(text)
        for field, record in (("fx", Camera), ("width_mm", Screen)):
            if field in fields:
                assert getattr(record.load(path), field) == fields[field]


@each_page()
def test_links_lead_somewhere(page):
    for file, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
        target = page.parent / (file or page)
        assert target.exists()
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text("utf-8").lower(), re.M)
            assert anchor in [re.sub(r"[^\w -]", "", each).replace(" ", "-") for each in headings]
