"""The ego model, ARGaze. Start at `model.py`."""
