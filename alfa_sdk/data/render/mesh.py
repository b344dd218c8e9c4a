"""The head and shoulders of the Anny body model, and what is known about each vertex."""

from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path

import anny
import cv2
import numpy as np
import torch

from alfa_runtime.common.base import Array
from alfa_runtime.geometry.angles import unit

_ANNY_DATA = Path(anny.__file__).parent / "data" / "mpfb2"
FAR_RING = 12
"""The ring number of every vertex that is not near an eye."""

_TO_HEAD_AXES = 1000 * np.array([[1, 0, 0], [0, 0, 1], [0, -1, 0]], np.float32)
_LOWEST_MM = 235
# The edge loop on which the left eyelids touch the eye, in the MakeHuman base mesh.
_LID_MARGIN = [*range(7747, 7773), 11716, 11717]
# Where the landmarks after the four eye corners lie, in the order of alfa_runtime.face.landmarks.
_LANDMARKS_MM = [
    (0, 0, -27), (0, 41, -47), (0, 50, -36), (-18, 43, -24), (18, 43, -24),
    (-24, 74, -23), (24, 74, -23), (0, 112, -25), (-72, 26, 66), (72, 26, 66),
]  # fmt: skip


@dataclass(frozen=True)
class Socket:
    """The vertices around one eye. Both margins run from the inner corner to the outer."""

    upper: Array
    lower: Array
    skin: Array
    """The vertices that move with the lids."""
    anchor: Array
    """For each of `skin`, the margin vertex that it follows."""
    ball: Array
    """The mesh's own eyeball, which is too large to draw, but which the lids slide over."""


class HeadMesh:
    """Topology and blend shapes, shared by every person."""

    def __init__(self) -> None:
        self._model = anny.Anny(
            local_changes="all", facial_actions="all", phenotypes="all",
            topology="makehuman", rig="makehuman",
        )  # fmt: skip
        self.features: list[str] = self._model.local_change_labels
        groups = _read_groups(_ANNY_DATA / "3dobjs" / "base.obj")
        balls = [np.unique(groups[f"helper-{side}-eye"]) for side in "rl"]
        body = self._model.get_rest_vertices(self._coefficients({"age": 0.7}, {}))[0].numpy()
        body = (body - body[np.concatenate(balls)].mean(0)) @ _TO_HEAD_AXES

        teeth = np.concatenate([groups["helper-upper-teeth"], groups["helper-lower-teeth"]])
        quads = np.concatenate([groups["body"], teeth])
        quads = quads[body[quads, 1].max(1) < _LOWEST_MM]
        kept = np.union1d(quads, np.concatenate(balls))
        quads = np.searchsorted(kept, quads)
        self.template = body[kept].astype(np.float32)
        self._rest = self._model.template_vertices[kept].float().numpy() @ _TO_HEAD_AXES
        self._shapes = self._model.blendshapes[:, kept].float().numpy() @ _TO_HEAD_AXES
        self._actions = {
            name: self._blend(self._coefficients({}, {}, {name: 1.0}) - self._coefficients({}, {}))
            for name in self._model.facial_action_labels
        }

        self.ring = np.full(len(kept), FAR_RING, np.float32)
        """Steps from the nearest lid margin."""
        left = np.searchsorted(kept, _LID_MARGIN)
        right = self._nearest(self.template[left] * (-1, 1, 1), np.unique(quads))
        self.sockets = [
            self._socket(margin, quads, np.searchsorted(kept, ball))
            for margin, ball in zip((right, left), balls, strict=True)
        ]
        quads = quads[self.ring[quads].min(1) >= 0]
        self.triangles = np.concatenate([quads[:, :3], quads[:, [0, 2, 3]]]).astype(np.int32)

        self.teeth = np.isin(kept, teeth)
        self.lips = self._mask("mpfb_lips.jpg")[kept]
        self.mouth = self._mask("mpfb_inside-mouth.jpg")[kept]
        self.daylight = self._daylight()
        outside = np.unique(quads)
        outside = outside[~self.teeth[outside] & (self.mouth[outside] < 0.5)]
        first, second = (socket.upper for socket in self.sockets)
        corners = [first[-1], first[0], second[0], second[-1]]
        self.landmarks = np.r_[corners, self._nearest(np.array(_LANDMARKS_MM), outside)]

    def shape(self, phenotype: dict[str, float], features: dict[str, float]) -> Array:
        """One person's (vertices, 3) at rest."""
        vertices = self._rest + self._blend(self._coefficients(phenotype, features))
        return vertices - np.mean([vertices[socket.ball] for socket in self.sockets], axis=(0, 1))

    def expression(self, actions: dict[str, float]) -> Array:
        """How far ARKit's facial actions move each vertex."""
        moves = (np.float32(weight) * self._actions[name] for name, weight in actions.items())
        return sum(moves, np.zeros_like(self.template))

    def normals(self, vertices: Array) -> Array:
        """Outward normals, each as long as the area that its vertex stands for."""
        a, b, c = vertices[self.triangles.T]
        faces = np.tile(np.cross(b - a, c - a).T / 6, 3)
        corners = self.triangles.T.ravel()
        return np.stack([np.bincount(corners, axis, len(vertices)) for axis in faces], 1) + 1e-9

    def _coefficients(
        self,
        phenotype: dict[str, float],
        features: dict[str, float],
        actions: dict[str, float] | None = None,
    ) -> torch.Tensor:
        _, *inputs = self._model.get_tensor_inputs(None, phenotype, features, actions)
        return self._model._get_phenotype_blendshape_coefficients(*inputs)

    def _blend(self, coefficients: torch.Tensor) -> Array:
        return np.tensordot(coefficients[0].float().numpy(), self._shapes, 1)

    def _nearest(self, points: Array, among: Array) -> Array:
        return among[np.linalg.norm(self.template[among] - points[:, None], axis=2).argmin(1)]

    def _socket(self, margin: Array, quads: Array, ball: Array) -> Socket:
        """Walk away from a lid margin, numbering the rings; the pocket behind it gets -1."""
        neighbours: dict[int, set[int]] = defaultdict(set)
        for a, b in zip(quads.ravel(), np.roll(quads, 1, 1).ravel(), strict=True):
            neighbours[a].add(b)
            neighbours[b].add(a)
        back = self.template[ball].mean(0) + (0, 0, 16)
        pocket, front = set(), set(self._nearest(back[None], np.unique(quads)))
        while front:
            pocket |= front
            front = {n for v in front for n in neighbours[v]} - pocket - set(margin)
        self.ring[list(pocket)] = -1

        anchor = {vertex: vertex for vertex in margin}
        ring = dict(anchor)
        for step in range(FAR_RING - 1):
            self.ring[list(ring)] = step
            anchor |= ring
            ring = {
                n: anchor[v] for v in ring for n in neighbours[v]
                if n not in anchor and n not in pocket
            }  # fmt: skip

        outward = np.abs(self.template[:, 0])
        loop = [margin[outward[margin].argmin()]]
        while ahead := sorted(neighbours[loop[-1]] & set(margin) - set(loop)):
            loop.append(ahead[0])
        corner = int(outward[loop].argmax())
        halves = np.array(loop[: corner + 1]), np.array([loop[0], *loop[: corner - 1 : -1]])
        upper, lower = sorted(halves, key=lambda half: self.template[half, 1].mean())
        return Socket(upper, lower, np.array(list(anchor)), np.array(list(anchor.values())), ball)

    def _mask(self, name: str) -> Array:
        image = np.asarray(cv2.imread(str(_ANNY_DATA / "textures" / name), cv2.IMREAD_GRAYSCALE))
        uv = self._model.texture_coordinates[self._model.face_texture_coordinate_indices].numpy()
        x, y = (uv.reshape(-1, 2).clip(0, 1) * (len(image) - 1)).astype(int).T
        mask = np.zeros(len(self._model.template_vertices), np.float32)
        mask[self._model.faces.numpy().ravel()] = image[-1 - y, x] / 255
        return mask

    def _daylight(self) -> Array:
        """The share of the sky that each vertex sees, treating every other vertex as a disc."""
        areas = self.normals(self.template)
        normals, size = unit(areas), np.linalg.norm(areas, axis=1)
        blocked = np.empty(len(normals))
        for index, (point, normal) in enumerate(zip(self.template, normals, strict=True)):
            rays = self.template - point
            squared = (rays * rays).sum(1) + 1e-3
            facing = (rays @ normal).clip(0) * (-(rays * normals).sum(1)).clip(0) / squared
            blocked[index] = (facing * size / (np.pi * squared + size)).sum()
        return (1 - blocked).clip(0.1, 1).astype(np.float32)


def _read_groups(path: Path) -> dict[str, Array]:
    """The (quads, 4) vertex numbers of each named group of an OBJ file."""
    groups: dict[str, list[list[int]]] = defaultdict(list)
    name = ""
    for line in path.read_text().splitlines():
        if line.startswith("g "):
            name = line.split()[1]
        elif line.startswith("f "):
            groups[name].append([int(corner.split("/")[0]) - 1 for corner in line.split()[1:]])
    return {name: np.array(quads) for name, quads in groups.items()}
