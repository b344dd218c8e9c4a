"""Angles, cameras, screens, the head's pose, and the warps that make a network's input."""
