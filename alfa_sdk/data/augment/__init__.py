"""Training examples of faces, and the random changes that are made to them."""
