import numpy as np


def fft(x: np.ndarray) -> np.ndarray:
    return np.fft.fft(x)
