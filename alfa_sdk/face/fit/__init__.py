"""Fitting the face model to one person. Start at `fit_person`, in `person.py`."""
