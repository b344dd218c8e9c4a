"""Recordings from a head-worn camera with gaze: their readers, splits and clips."""
