"""The face model: its networks, their training, and the fit to one person."""
