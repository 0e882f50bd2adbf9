"""Kernels for the benchmark of user-defined ops."""
