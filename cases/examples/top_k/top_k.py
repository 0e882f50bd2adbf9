"""The k largest values of each row, in any order, and where they are."""

import numpy as np


def by_sorting(x, k):
    indices = np.argsort(-x, axis=-1, kind="stable")[:, :k]
    return np.take_along_axis(x, indices, -1), indices


def by_partition(x, k):
    indices = np.argpartition(x, -k, axis=-1)[:, -k:]
    return np.take_along_axis(x, indices, -1), indices


def canonicalize(x, values, indices):
    """Sorts each answer, and among equal values takes the first places.

    It leaves alone a row whose indices repeat or do not point at its values, so that the row
    still fails.
    """
    for row in range(len(x)):
        places = indices[row]
        distinct = len(set(places) & set(range(x.shape[1]))) == len(places)
        if not distinct or not np.array_equal(x[row, places], values[row]):
            continue
        values[row] = np.sort(values[row])[::-1]
        for value in np.unique(values[row]):
            tied = values[row] == value
            places[tied] = np.flatnonzero(x[row] == value)[: tied.sum()]
