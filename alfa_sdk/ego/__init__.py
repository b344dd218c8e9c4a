"""The ego model, ARGaze: its network, training, metric and importer."""
