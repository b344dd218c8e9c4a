"""What each package may depend on, and what ships in it."""

import ast
import csv
import os
import re
import subprocess
import sys
import tomllib
from collections import defaultdict
from functools import cache
from graphlib import TopologicalSorter
from pathlib import Path

import pytest

import alfa_runtime
import alfa_sdk
from alfa_runtime.sources.photos import read_photo
from alfa_sdk.data.embedded import ASSETS
from alfa_sdk.data.portraits import shard_path
from samples import DEVICE, GEOMETRY, ROOT, TEST

LAYERS = {
    "alfa_runtime": [
        "common", "geometry", "backends", "formats", "sources", "face ego", "__init__ kinds",
        "tools calibrate", "cli", "__main__",
    ],
    "alfa_sdk": [
        "adapter data", "training", "models", "face ego", "kinds research",
        "personalizer", "__init__ demo", "cli", "__main__",
    ],
}  # fmt: skip
"""From the bottom up. Each part imports only those of an earlier layer."""


def modules():
    """The source of every module, by its dotted name. A package's own is `<name>.__init__`."""
    return {
        ".".join((name, *path.relative_to(ROOT / folder).with_suffix("").parts)): path.read_text(
            "utf-8"
        )
        for name, folder in project(".")["tool"]["setuptools"]["package-dir"].items()
        for path in (ROOT / folder).rglob("*.py")
    }


@cache
def imports():
    """Each (importer, imported) pair, those inside functions and for types included."""
    known, pairs = modules(), set()
    for importer, source in known.items():
        for node in ast.walk(ast.parse(source)):
            if isinstance(node, ast.Import):
                pairs |= {(importer, alias.name) for alias in node.names}
            elif isinstance(node, ast.ImportFrom):
                for name in (f"{node.module}.{alias.name}" for alias in node.names):
                    ours = name, f"{name}.__init__", node.module, f"{node.module}.__init__"
                    pairs.add((importer, next((each for each in ours if each in known), name)))
    return pairs


def imported_by(package):
    return {target.partition(".")[0] for source, target in imports() if source.startswith(package)}


def siblings():
    """Each import of ours, as the folder in which its two ends part, and their names there."""
    for source, target in imports():
        ends = source.split("."), target.split(".")
        if ends[0][0] == ends[1][0] and source != target:
            depth = next(n for n, (a, b) in enumerate(zip(*ends, strict=False)) if a != b)
            yield ".".join(ends[0][:depth]), ends[0][depth], ends[1][depth]


def project(folder):
    return tomllib.loads((ROOT / folder / "pyproject.toml").read_text())


def test_imports_point_one_way():
    runtime, export = imported_by("alfa_runtime"), imported_by("alfa_export")
    assert "onnxruntime" in runtime
    assert not runtime & {"alfa_sdk", "alfa_export", "torch", "onnx"}
    assert "alfa_runtime" in export
    assert "alfa_sdk" not in export
    assert not imported_by("alfa_sdk.adapter") & {"alfa_runtime", "alfa_export"}


@pytest.mark.parametrize("package", LAYERS)
def test_each_part_imports_only_those_below_it(package):
    level = {part: n for n, layer in enumerate(LAYERS[package]) for part in layer.split()}
    pairs = {(source, target) for folder, source, target in siblings() if folder == package}
    assert {part for pair in pairs for part in pair} == set(level)
    assert [pair for pair in pairs if level[pair[0]] <= level[pair[1]]] == []


def test_no_folder_holds_a_cycle():
    folders = defaultdict(TopologicalSorter)
    for folder, source, target in siblings():
        folders[folder].add(source, target)
    assert {"alfa_export", "alfa_sdk.face", "alfa_sdk.data.ego"} < set(folders)
    for graph in folders.values():
        graph.prepare()


def test_the_exporter_knows_neither_model():
    for name, source in modules().items():
        if name.startswith("alfa_export"):
            assert not re.search(r"\b(face|ego)\b|Face|Ego", source), name


def test_only_kinds_knows_both_models():
    """The runtime's `__init__` exports both, and the commands name each one's own options."""
    sides = defaultdict(set)
    for source, target in imports():
        sides[source] |= {*re.findall(r"^alfa_\w+\.(face|ego)\.", target)}
    both = {name for name, each in sides.items() if len(each) == 2 and ".cli." not in name}
    assert both == {"alfa_runtime.__init__", "alfa_runtime.kinds", "alfa_sdk.kinds"}
    tests = r"isinstance\([^)]*(Face|Ego)|[=!]= \"(face|ego)\""
    assert [n for n, s in modules().items() if re.search(tests, s)] == []


def test_version(alfa):
    assert alfa("--version").out == f"alfa {alfa_sdk.__version__}\n"
    assert f"## {alfa_runtime.__version__}" in (ROOT / "CHANGELOG.md").read_text("utf-8")


def test_the_shell_completes_commands_and_options(monkeypatch):
    monkeypatch.setenv("_ALFA_COMPLETE", "complete_bash")
    for words, expected in ("alfa pers", "personalize"), ("alfa export --prof", "--profile"):
        monkeypatch.setenv("COMP_WORDS", words)
        monkeypatch.setenv("COMP_CWORD", str(words.count(" ")))
        script = Path(sys.executable).with_name("alfa")
        assert subprocess.check_output(script, text=True).split() == [expected]


def test_the_demo_needs_no_extra(tmp_path):
    extras = "peft transformers scipy h5py matplotlib huggingface_hub pynvml anny moderngl"
    program = f"import sys; sys.modules |= dict.fromkeys({extras.split()}); "
    program += "from alfa_sdk.cli import main; main()"
    ran = subprocess.run(
        [sys.executable, "-c", program, "demo", "--out", tmp_path], text=True, capture_output=True
    )
    before, after = (float(line.split()[3]) for line in ran.stdout.splitlines()[1:3])
    assert after < before
    assert read_photo(tmp_path / "demo.png").std() > 10


@pytest.mark.parametrize(
    ("package", "command"),
    [
        ("peft", ["compare", TEST]),
        ("h5py", ["eval", "embedded", "person.h5"]),
        ("matplotlib", ["bench", "bundle", "--plot", "plot.png"]),
        ("huggingface_hub", ["train", "landmarks", ".", "--out", "out.onnx"]),
    ],
)
def test_a_missing_extra_says_how_to_get_it(alfa, tmp_path, monkeypatch, package, command):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setitem(sys.modules, package, None)
    (tmp_path / "person.h5").touch()
    for name in "ab":
        shard_path(tmp_path, name).symlink_to(ASSETS / "portraits.safetensors")
    assert alfa(*command).refused(f"pip install {package.replace('_', '-')}")


def test_help_imports_no_torch():
    command = [sys.executable, "-X", "importtime", "-m", "alfa_sdk", "--help"]
    ran = subprocess.run(command, capture_output=True, text=True, check=True)
    modules = {line.split()[-1] for line in ran.stderr.splitlines()}
    assert "typer" in modules
    assert "torch" not in modules


def test_onnx_runtime_reports_nothing(bundle, tmp_path):
    """Its telemetry begins by storing an identifier of the device."""
    places = dict.fromkeys(("HOME", "XDG_CACHE_HOME", "TMPDIR"), str(tmp_path))
    program = f"import alfa_runtime; alfa_runtime.FaceGaze({str(bundle)!r})"
    subprocess.run([sys.executable, "-c", program], env={"PATH": os.defpath, **places}, check=True)
    assert not list(tmp_path.iterdir())


def test_the_full_package_holds_the_runtime():
    full, runtime = project(".")["project"], project("runtime")["project"]
    extras = runtime["optional-dependencies"]
    needed = runtime["dependencies"] + extras["cli"] + extras["video"] + extras["cpu"][1:]
    needed += extras["calibrate"][1:]
    assert set(needed) < set(full["dependencies"])


def test_the_embedded_model_is_small():
    assert (ASSETS / "face.safetensors").stat().st_size < 6e6


@pytest.mark.skipif(not DEVICE.exists(), reason="make test builds the runtime's own environment")
def test_the_runtime_alone_streams_and_switches_profile(bundle, profile_file, tmp_path):
    program = """
import importlib.util, runpy
assert not any(map(importlib.util.find_spec, ["torch", "onnx", "alfa_sdk"]))
runpy.run_module("alfa_runtime", run_name="__main__")
"""
    command = [DEVICE, "-I", "-c", program, "run", bundle, TEST, "--profile", profile_file]
    ran = subprocess.run([*command, *GEOMETRY], capture_output=True, text=True, cwd=tmp_path)
    assert ran.returncode == 0, ran.stderr
    dots = csv.DictReader((TEST / "targets.csv").read_text().splitlines())
    for row, dot in zip(csv.DictReader(ran.stdout.splitlines()), dots, strict=True):
        for axis in "xy":
            assert float(row[f"screen_{axis}"]) == pytest.approx(float(dot[axis]), abs=0.15)
