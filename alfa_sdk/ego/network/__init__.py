"""ARGaze's network and loss. `step.py` joins the encoder and the decoder."""
