"""Fitting the face model to one person, in NumPy. Start at `Fit`, in `person.py`."""
