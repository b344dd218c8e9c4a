"""What the face and the ego model share: the `Model` protocol, weights, and checkpoints."""
