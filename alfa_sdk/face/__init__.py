"""The face model. Start at `model.py`."""
