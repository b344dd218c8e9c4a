from importlib.metadata import packages_distributions, version

from alfa_runtime.backends import why_not_here
from alfa_runtime.backends.engines import builder_name
from alfa_runtime.cli import shell
from alfa_runtime.errors import AlfaError


def doctor() -> None:
    """Say what works on this machine, and what to install."""
    owners = sorted(set(packages_distributions().get("onnxruntime", [])))
    rows = {}
    for backend in ("cpu", "cuda"):
        if len(owners) > 1:
            both = " and ".join(owners)
            rows[backend] = f"unsafe: {both} overwrite each other. Remove both, then install one."
        elif reason := why_not_here(backend):
            rows[backend] = f"no: {reason}"
        else:
            rows[backend] = f"works: {', '.join(f'{name} {version(name)}' for name in owners)}"
    reason = why_not_here("tensorrt")
    rows["tensorrt"] = f"no: {reason}" if reason else f"works: {builder_name()}"
    findings = {f"{backend} backend": text for backend, text in rows.items()}
    try:
        findings["engine builder"] = builder_name()
    except AlfaError as error:
        findings["engine builder"] = f"no: {error}"
    shell.show(findings, as_json=False)
