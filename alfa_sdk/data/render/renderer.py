"""Draws a person with OpenGL, without a screen or a GPU."""

from dataclasses import dataclass
from functools import cache
from importlib.resources import files

import cv2
import moderngl
import numpy as np

from alfa_runtime.common.base import Array, Image
from alfa_runtime.geometry.angles import unit
from alfa_sdk.data.render.eyes import pose_eye
from alfa_sdk.data.render.mesh import HeadMesh
from alfa_sdk.data.render.person import Person, Uniforms
from alfa_sdk.data.render.scene import Pose, Room
from alfa_sdk.data.render.textures import SKIN_EXTENT_MM

_TEXTURE_UNITS = {"shadow_map": 0, "skin": 1, "iris": 2, "room": 3}
_SHADOW_PX = 256
_SHADOW_REACH_MM = 170


@dataclass(frozen=True)
class Render:
    image: Image
    landmarks_mm: Array
    """(landmarks, 3) in the camera's axes."""


@cache
def _context() -> moderngl.Context:
    """The one OpenGL context of this process. With several, objects are freed in the wrong one."""
    gl = moderngl.create_context(standalone=True, backend="egl")  # type: ignore[arg-type]
    gl.gc_mode = "auto"
    gl.front_face = "cw"
    gl.enable(moderngl.DEPTH_TEST | moderngl.BLEND)
    gl.blend_func = (  # type: ignore[assignment]
        moderngl.SRC_ALPHA, moderngl.ONE_MINUS_SRC_ALPHA,
        moderngl.ONE, moderngl.ONE_MINUS_SRC_ALPHA,
    )  # fmt: skip
    return gl


class Renderer:
    """Pictures of one (width, height)."""

    def __init__(self, mesh: HeadMesh, size: tuple[int, int]) -> None:
        self.mesh, self.size = mesh, size
        self._gl = gl = _context()
        self._programs = {name: self._compile(name) for name in ("shadow", "skin", "eye", "strand")}
        self._frame = gl.framebuffer(gl.renderbuffer(size), gl.depth_renderbuffer(size))
        self._shadow_map = gl.depth_texture((_SHADOW_PX, _SHADOW_PX))
        self._shadow_frame = gl.framebuffer(depth_attachment=self._shadow_map)
        self._textures: dict[str, tuple[Array, moderngl.Texture]] = {}

        upper = np.zeros(len(mesh.template))
        for socket in mesh.sockets:
            upper[socket.skin] = np.isin(socket.anchor, socket.upper[1:-1])
        masks = np.c_[mesh.lips, mesh.mouth, mesh.teeth, mesh.daylight]
        fixed = gl.buffer(np.c_[mesh.template, masks, mesh.ring, upper].astype("f4"))
        self._moving = gl.buffer(reserve=len(mesh.template) * 6 * 4, dynamic=True)
        triangles = gl.buffer(mesh.triangles)
        self._head = gl.vertex_array(
            self._programs["skin"],
            [
                (self._moving, "3f 3f", "in_position", "in_normal"),
                (fixed, "3f 4f 2f", "in_template", "in_masks", "in_lid"),
            ],
            triangles,
        )
        self._head_shadow = gl.vertex_array(
            self._programs["shadow"], [(self._moving, "3f 12x", "in_position")], triangles
        )
        self._set({"skin_extent": np.array(SKIN_EXTENT_MM)})

    def draw(self, person: Person, room: Room, pose: Pose, camera: Array) -> Render:
        """One picture through `camera`, a (3, 3) matrix of intrinsics."""
        mesh = self.mesh
        vertices = person.vertices + mesh.expression(pose.actions)
        viewer, target = (np.array([(0, 0, 0), pose.target]) - pose.position) @ pose.rotation
        eyes = [
            pose_eye(mesh, socket, vertices, person.eyes, target, pose.squint, pose.blink)
            for socket in mesh.sockets
        ]
        self._moving.write(np.c_[vertices, unit(mesh.normals(vertices))].astype("f4"))
        self._set(person.surfaces | room.light)
        self._set(
            {
                "to_shadow": _shadow_projection(np.asarray(room.light["key_direction"])).T,
                "viewer": viewer,
                "eye_scale": person.eyes.scale,
                "iris_radius": person.eyes.iris_radius,
            }
        )
        for name, picture in (
            ("skin", person.skin),
            ("iris", person.iris),
            ("room", room.background),
        ):
            self._bind(name, picture)

        self._shadow_frame.use()
        self._shadow_frame.clear()
        self._head_shadow.render()
        self._shadow_map.use(_TEXTURE_UNITS["shadow_map"])

        landmarks = vertices[mesh.landmarks] @ pose.rotation.T + pose.position
        lashes = [
            person.lashes.on(vertices[margin], eye.centre, upper=margin is socket.upper)
            for socket, eye in zip(mesh.sockets, eyes, strict=True)
            for margin in (socket.lower, socket.upper)
        ]
        pixel_mm = pose.position[2] / camera[0, 0]

        def view(camera: Array, size: tuple[int, int], pixel_mm: float) -> Array:
            self._set({"to_clip": _projection(camera, size, pose).T})
            self._frame.viewport = self._frame.scissor = (0, 0, *size)
            self._frame.use()
            self._frame.clear()
            self._gl.enable(moderngl.CULL_FACE)
            self._head.render()
            self._gl.disable(moderngl.CULL_FACE)
            for eye in eyes:
                self._set({"centre": eye.centre, "axis": eye.axis})
                self._strip("eye", eye.strip, "3f 3f", "in_gaps")
            # Faint lashes must add up, not hide one another.
            for strands, solid in ((lashes, False), (person.worn, True)):
                self._frame.depth_mask = solid
                if strands:
                    ribbons = np.concatenate([each.ribbons(viewer, pixel_mm) for each in strands])
                    self._strip("strand", ribbons, "3f 4f", "in_colour")
            pixels = self._frame.read((0, 0, *size), components=4)
            return np.frombuffer(pixels, np.uint8).reshape(size[1], size[0], 4).copy()

        drawn = view(camera, self.size, pixel_mm)
        # The eyes are drawn again, finer, which costs far less than multisampling everything.
        corners = landmarks[:4] @ camera.T
        corners, reach = corners[:, :2] / corners[:, 2:], np.array([5, 11]) / pixel_mm
        box = np.array([corners.min(0) - reach, corners.max(0) + reach]).clip(0, self.size)
        (left, top), (right, bottom) = box.astype(int).tolist()
        width, height = right - left, bottom - top
        if 0 < 2 * width <= self.size[0] and 0 < 2 * height <= self.size[1]:
            zoom = np.array([[2, 0, 0.5 - 2 * left], [0, 2, 0.5 - 2 * top], [0, 0, 1]])
            fine = view(zoom @ camera, (2 * width, 2 * height), pixel_mm / 2)
            drawn[top:bottom, left:right] = cv2.resize(fine, (width, height))

        behind = cv2.multiply(room.background, cv2.merge([~drawn[..., 3]] * 3), scale=1 / 255)
        image = cv2.add(cv2.cvtColor(drawn, cv2.COLOR_BGRA2BGR), behind)
        return Render(image, landmarks)

    def _strip(self, program: str, vertices: Array, layout: str, attribute: str) -> None:
        content = (self._gl.buffer(vertices.astype("f4")), layout, "in_position", attribute)
        self._gl.vertex_array(self._programs[program], [content]).render(moderngl.TRIANGLE_STRIP)

    def _compile(self, name: str) -> moderngl.Program:
        shaders = files(__package__) / "shaders"
        common, own = ((shaders / f"{part}.glsl").read_text() for part in ("common", name))
        program = self._gl.program(f"{common}#define VERTEX\n{own}", common + own)
        for texture in set(program) & set(_TEXTURE_UNITS):
            program[texture] = _TEXTURE_UNITS[texture]
        return program

    def _set(self, uniforms: Uniforms) -> None:
        for program in self._programs.values():
            for name, value in uniforms.items():
                if isinstance(uniform := program.get(name, None), moderngl.Uniform):
                    uniform.write(np.asarray(value, "f4").tobytes())

    def _bind(self, name: str, picture: Array) -> None:
        if name not in self._textures or self._textures[name][0] is not picture:
            kind = "f1" if picture.dtype == np.uint8 else "f4"
            texture = self._gl.texture(picture.shape[1::-1], 3, picture, dtype=kind)
            texture.repeat_x = texture.repeat_y = False
            self._textures[name] = picture, texture
        self._textures[name][1].use(_TEXTURE_UNITS[name])


def _projection(camera: Array, size: tuple[int, int], pose: Pose) -> Array:
    """Head axes to clip space, with the image's first row at the bottom, as it is read back."""
    width, height = size
    near, far = max(pose.position[2] - 250, 50), pose.position[2] + 400
    clip = np.zeros((4, 4))
    clip[:2, :3] = (
        np.array([[2 / width, 0, 1 / width - 1], [0, 2 / height, 1 / height - 1]]) @ camera
    )
    clip[2, 2:] = (far + near) / (far - near), -2 * far * near / (far - near)
    clip[3, 2] = 1
    return clip @ np.r_[np.c_[pose.rotation, pose.position], [[0, 0, 0, 1]]]


def _shadow_projection(light: Array) -> Array:
    across = unit(np.cross(light, (0.01, 1, 0)))
    axes = np.stack([across, np.cross(light, across), -light]) / _SHADOW_REACH_MM
    return np.r_[np.c_[axes, -axes @ (0, 30, 40)], [[0, 0, 0, 1]]]
