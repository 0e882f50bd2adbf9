"""What the package raises to its callers."""


class Error(Exception):
    """Bad usage or a bad file. It is never a verdict on a kernel."""
