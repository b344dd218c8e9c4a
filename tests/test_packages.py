"""What each package may depend on, and what ships in it."""

import ast
import csv
import os
import subprocess
import sys
import tomllib

import pytest

from alfa_sdk.data.renders import ASSETS
from samples import GEOMETRY, ROOT, TEST

DEVICE = ROOT / ".venv-runtime" / "bin" / "python"


def imported_by(folder):
    names = set()
    for path in (ROOT / folder).rglob("*.py"):
        for node in ast.walk(ast.parse(path.read_bytes())):
            if isinstance(node, ast.Import):
                names |= {alias.name for alias in node.names}
            elif isinstance(node, ast.ImportFrom):
                names.add(node.module)
    return {name.partition(".")[0] for name in names}


def project(folder):
    return tomllib.loads((ROOT / folder / "pyproject.toml").read_text())


def test_imports_point_one_way():
    runtime, export = imported_by("runtime/alfa_runtime"), imported_by("export/alfa_export")
    assert "onnxruntime" in runtime
    assert not runtime & {"alfa_sdk", "alfa_export", "torch", "onnx"}
    assert "alfa_runtime" in export
    assert "alfa_sdk" not in export
    assert not imported_by("alfa_sdk/adapter") & {"alfa_runtime", "alfa_export"}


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
    assert full["version"] == runtime["version"]
    needed = runtime["dependencies"] + runtime["optional-dependencies"]["cpu"]
    assert set(needed) < set(full["dependencies"])


def test_every_package_is_listed_for_the_wheel():
    setup = project(".")["tool"]["setuptools"]
    found = {
        ".".join((name, *path.parent.relative_to(ROOT / folder).parts))
        for name, folder in setup["package-dir"].items()
        for path in (ROOT / folder).rglob("__init__.py")
    }
    assert found == set(setup["packages"])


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
