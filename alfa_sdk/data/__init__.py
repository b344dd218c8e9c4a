"""Readers of data sets and recordings, and the face renderer."""
