"""Rendered faces with exact labels. Needs the `render` extra and an EGL driver.

Everything here is in head axes, in millimetres: the origin is between the eyes, and the axes are
those of a camera that faces the person (x toward their left ear, y down, z into the head).
"""
