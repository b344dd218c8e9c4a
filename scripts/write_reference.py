"""Writes the reference pages from the docstrings and the commands' help: `make reference`."""

import importlib
from pathlib import Path

import griffe
import typer.main

from alfa_sdk.cli import app

ROOT = Path(__file__).resolve().parents[1]
FOLDER = ROOT / "docs" / "reference"
MODULES = "alfa_runtime", "alfa_sdk", "alfa_sdk.adapter"
NOTICE = "<!-- Written by `make reference`. Edit the source, not this page. -->"
TYPES = """| in signatures | is |
| --- | --- |
| `Array` | a NumPy array |
| `Image` | a (height, width, 3) `uint8` array |
| `PositiveFloat`, `PositiveInt` | a number above zero |
| `Colour`, `FileName`, `Kind`, `Precision`, `Unit` | a `str` |
| `PathLike` | a `str` or a `pathlib.Path` |
| `Photos` | a path, or an iterable of paths and images |
| `Targets` | a path, a list of (x, y), or a mapping from file names to (x, y) |"""


def public_objects():
    """Each module's name and its exports. One that two modules export is listed under the first."""
    paths, seen = [ROOT, ROOT / "export", ROOT / "runtime"], set()
    loader = griffe.GriffeLoader(search_paths=paths, docstring_parser="google")
    for package in MODULES[:2]:
        loader.load(package)
    for module in MODULES:
        names = [name for name in importlib.import_module(module).__all__ if name not in seen]
        seen.update(names)
        members = (loader.modules_collection[f"{module}.{name}"] for name in names)
        yield module, [each.final_target if each.is_alias else each for each in members]


def public_members(kind):
    """An attribute that only a method assigns, with no docstring, is not public."""
    methods = [each for each in kind.members.values() if each.is_function]
    return [
        each
        for name, each in kind.members.items()
        if (name in ("__init__", "__call__") or not (name.startswith("_") or name.isupper()))
        and (each.docstring or not any(m.lineno < each.lineno <= m.endlineno for m in methods))
    ]


def table(header, rows):
    cells = [[" ".join(str(cell).split()).replace("|", r"\|") for cell in row] for row in rows]
    return "\n".join(f"| {' | '.join(row)} |" for row in [header, ["---"] * len(header), *cells])


def text_of(item):
    for section in item.docstring.parsed:
        if section.kind.value == "parameters":
            rows = [(f"`{each.name}`", each.description) for each in section.value]
            yield table(["argument", "meaning"], rows)
        elif section.kind.value == "returns":
            yield "**Returns:** " + " ".join(each.description for each in section.value)
        elif section.kind.value == "raises":
            for each in section.value:
                yield f"**Raises `{each.annotation}`:** {each.description}"
        else:
            yield section.value


def function_text(function, name):
    signature = function.signature(return_type=function.name != "__init__", name=name)
    yield f"```\n{signature}\n```"
    yield from text_of(function)


def class_text(kind):
    yield from text_of(kind)
    members = [each for each in public_members(kind) if each.lineno and each.docstring]
    if fields := [each for each in members if each.is_attribute]:
        rows = [(f"`{f.name}`", f"`{f.annotation or f.value}`", f.docstring.value) for f in fields]
        yield table(["attribute", "type", "meaning"], rows)
    for method in (each for each in members if each.is_function):
        name = kind.name if method.name == "__init__" else f"{kind.name}.{method.name}"
        if method.name != "__init__":
            yield f"#### `{name}`"
        yield from function_text(method, name)


def python_page():
    yield from ("# Python API", NOTICE, TYPES)
    for module, objects in public_objects():
        objects = [each for each in objects if not each.name.startswith("_")]
        yield f"## `{module}`"
        yield importlib.import_module(module).__doc__
        yield " · ".join(f"[{each.name}](#{each.name.lower()})" for each in objects)
        for each in objects:
            yield f"### {each.name}"
            if each.is_class:
                yield from class_text(each)
            else:
                yield from function_text(each, each.name) if each.is_function else text_of(each)


def command_text(command, name):
    if hasattr(command, "commands"):
        for word, each in command.commands.items():
            yield from command_text(each, f"{name} {word}")
        return
    rows = []
    for each in command.params:
        words = each.opts + each.secondary_opts
        called = each.name.upper() if each.param_type_name == "argument" else ", ".join(words)
        hidden = each.default is None or (each.default is False and not each.secondary_opts)
        default = "required" if each.required else "" if hidden else f"`{each.default}`"
        rows.append((f"`{called}`", default, each.help or ""))
    yield from (f"## {name}", command.help)
    if rows:
        yield table(["argument", "default", "meaning"], rows)


def commands_page():
    yield from ("# Commands", NOTICE)
    yield (
        "Results go to standard output, and messages to standard error. A mistake ends a command "
        "with one\nline and exit status 2. With the runtime alone, `run`, `bench` and `doctor` are "
        "`python -m alfa_runtime …`."
    )
    yield from command_text(typer.main.get_command(app), "alfa")


def pages():
    return {
        FOLDER / name: "\n\n".join(page()) + "\n"
        for name, page in (("python.md", python_page), ("commands.md", commands_page))
    }


if __name__ == "__main__":
    for path, text in pages().items():
        path.write_text(text, "utf-8")
