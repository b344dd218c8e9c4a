"""From a head-worn camera's frames to where the wearer looks."""
