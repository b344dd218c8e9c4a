"""The commands that need no torch. `alfa` offers them too."""
