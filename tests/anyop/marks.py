"""Marks for the benchmark's kernels."""


def only(*dtypes):
    """Says that a kernel's fault is real only in these dtypes."""

    def mark(function):
        function.dtypes = dtypes
        return function

    return mark
