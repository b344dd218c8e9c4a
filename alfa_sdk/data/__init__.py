"""Readers of photos, data sets and recordings; augmentation; and the face renderer."""
