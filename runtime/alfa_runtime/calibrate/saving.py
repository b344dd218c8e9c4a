"""Where a calibration's files go, and the commands that use them."""

import os
import shlex
import stat
import subprocess
from contextlib import suppress
from dataclasses import dataclass
from itertools import count
from pathlib import Path

from alfa_runtime import Profile, Screen
from alfa_runtime.common.atomic import write_file
from alfa_runtime.common.base import AlfaError
from alfa_runtime.common.overwrite import check_replaceable
from alfa_runtime.face.bundle import BUILT_IN_NAME


@dataclass(frozen=True)
class Files:
    """The paths on the command line."""

    out: Path
    bundle: Path | None = None
    model: Path | None = None
    camera: Path | None = None
    screen: Path | None = None
    force: bool = False
    program: tuple[str, ...] = ("alfa",)
    """How the command was started."""

    def check(self) -> None:
        """Refuse now what would be refused at the end, or would lose a file."""
        if self.out.is_dir():
            raise AlfaError(f"{self.out} is a folder. Give --out the name of a file.")
        check_replaceable(self.out, "profile", self.force)
        folder = next(each for each in self.out.resolve().parents if each.exists())
        if not (folder.is_dir() and os.access(folder, os.W_OK)):
            raise AlfaError(f"nothing can be written in {folder}. Give --out another place.")

    def save(self, profile: Profile) -> str:
        """Write the profile, and the screen unless it came from a file. Says what to do next."""
        self.check()
        profile.save(self.out, force=self.force)
        setup = profile.setup
        assert setup is not None
        assert setup.screen is not None
        screen_file, size = self.screen or _keep(setup.screen, self.out), setup.frame_size or ()
        commands: list[tuple[object, ...]]
        commands = [("run", self.bundle or BUILT_IN_NAME, 0, "--profile", self.out)]
        if self.model:
            bundle = self.out.with_name("bundle")
            export = "export", self.model, "--profile", self.out, "--out", bundle
            commands = [export, ("run", bundle, 0)]
        return "\n".join([
            f"Saved {self.out}. Its screen is described in {screen_file}.",
            "To stream your gaze from the webcam:",
            *(_command(*self.program, *words) for words in commands),
            "The frames were {} x {}. Give an app frames of that shape.".format(*size),
        ])  # fmt: skip


def _keep(screen: Screen, profile: Path) -> Path:
    """Write screen.json beside the profile, or take a new name if the old file must stay."""
    path, numbers = profile.with_name("screen.json"), count(2)
    while os.path.lexists(path):
        with suppress(AlfaError):
            if (old := Screen.load(path)) == screen:
                return path
            ours = path.read_bytes() == _written(old) and path.stat().st_mode & stat.S_IWUSR
            if ours and not any(_may_use(each, old) for each in _other_profiles(profile)):
                break
        path = profile.with_name(f"screen-{next(numbers)}.json")
    write_file(path, _written(screen))
    return path


def _written(screen: Screen) -> bytes:
    return screen.model_dump_json(indent=1).encode()


def _other_profiles(profile: Path) -> set[Path]:
    return set(profile.parent.glob("*.alfa")) - {profile}


def _may_use(profile: Path, screen: Screen) -> bool:
    setup = Profile.load(profile).setup
    return setup is None or setup.screen in (None, screen)


def _command(*words: object) -> str:
    join = subprocess.list2cmdline if os.name == "nt" else shlex.join
    return "  " + join(list(map(str, words)))
