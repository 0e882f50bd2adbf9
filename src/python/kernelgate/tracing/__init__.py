"""Runs a PyTorch reference in fp64, exactly or with the roundings that a kernel might make."""
