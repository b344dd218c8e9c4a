"""The README's examples, run as they are written."""

import re
import shlex
import shutil

import pytest

from samples import CALIBRATION, CAMERA, REAL, ROOT, SCREEN

README = (ROOT / "README.md").read_text()
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def blocks(language):
    return re.findall(rf"```{language}\n(.*?)```", README, re.DOTALL)


@pytest.fixture
def desk(tmp_path, monkeypatch, video, face):
    shutil.copytree(CALIBRATION, tmp_path / "photos")
    for path in (CAMERA, SCREEN):
        shutil.copy(path, tmp_path)
    video([face] * 3, "video.mp4")
    monkeypatch.chdir(tmp_path)
    return tmp_path


def test_python(desk, capsys):
    for block in blocks("python"):
        exec(block, {})
    lines = capsys.readouterr().out.splitlines()
    assert "The fit was kept" in lines[2]
    assert len(lines) == 4 + 3


@pytest.mark.parametrize("start", ["alfa personalize", "alfa import"])
def test_commands(desk, alfa, start):
    if start == "alfa import":
        if not REAL.exists():
            pytest.skip("the release's reference checkpoint is not here")
        shutil.copy(REAL / "argaze-reference" / "checkpoint.pyth", desk)
    (block,) = [block for block in blocks("sh") if block.startswith(start)]
    for line in block.splitlines():
        assert alfa(*shlex.split(line)[1:]).status == 0
    assert len((desk / "gaze.csv").read_text().splitlines()) == 1 + 3


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for file, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        headings = re.findall(r"^#+ (.*)", (page.parent / (file or page)).read_text(), re.MULTILINE)
        assert not anchor or anchor in [each.lower().replace(" ", "-") for each in headings]
