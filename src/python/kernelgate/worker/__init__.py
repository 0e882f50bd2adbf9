"""The Python side of a worker process."""
