import numpy as np


def add_rmsnorm(x, residual, weight, eps):
    residual += x
    x[...] = residual / np.sqrt(np.mean(residual**2, -1, keepdims=True) + eps) * weight
