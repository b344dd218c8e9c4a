"""The work behind the `run` and `bench` commands."""
