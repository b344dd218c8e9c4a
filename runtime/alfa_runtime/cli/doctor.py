from importlib.metadata import packages_distributions, version

from alfa_runtime.cli import shell
from alfa_runtime.face.detect import detector_name


def doctor() -> None:
    """Say what works on this machine, and what to install."""
    owners = sorted(set(packages_distributions().get("onnxruntime", [])))
    if len(owners) > 1:
        cpu = f"unsafe: {' and '.join(owners)} overwrite each other. Remove both, then install one."
    elif owners:
        cpu = f"{owners[0]} {version(owners[0])}"
    else:
        cpu = "missing. Install it with: pip install './runtime[cpu]'"
    shell.show({"cpu backend": cpu, "face detector": detector_name()}, as_json=False)
