"""The speed-up as the manual defines it, worked out from a report's samples."""

import statistics
from itertools import groupby


def placement_ratios(timed):
    ratios = []
    for _, group in groupby(timed["samples"], lambda sample: sample["placement"]):
        times = zip(*((one["original_ms"], one["candidate_ms"]) for one in group), strict=True)
        original, candidate = map(statistics.median_low, times)
        ratios.append(original / candidate)
    return ratios


def speedup_of(timed):
    return statistics.median(placement_ratios(timed))
