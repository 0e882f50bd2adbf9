"""One decoding step of attention over a cache that is kept in pages."""

import numpy as np


def make_tables(page_table, lengths, pages, page_size, seed):
    """Gives each sequence pages of its own, in no order, and a length that fits them."""
    random = np.random.default_rng(seed)
    page_table[...] = random.permutation(pages)[: page_table.size].reshape(page_table.shape)
    lengths[...] = random.integers(1, page_table.shape[1] * page_size + 1, lengths.shape)


def gathered(q, k_pages, v_pages, page_table, lengths, out):
    """Copies each sequence's cache together first. Given f64 tensors, it is the reference."""
    for index, length in enumerate(lengths):
        k = np.concatenate(k_pages[page_table[index]])[:length]
        v = np.concatenate(v_pages[page_table[index]])[:length]
        scores = np.einsum("hd,thd->th", q[index], k) * q.shape[-1] ** -0.5
        weights = np.exp(scores - scores.max(0))
        out[index] = np.einsum("th,thd->hd", weights / weights.sum(0), v)


def in_place(q, k_pages, v_pages, page_table, lengths, page_size, out):
    """Reads each page where it is, and rescales its running sums as the maximum grows."""
    for index, length in enumerate(lengths):
        top, total, mixed = np.float32(-np.inf), 0, 0
        for start in range(0, length, page_size):
            page = page_table[index, start // page_size]
            k, v = k_pages[page, : length - start], v_pages[page, : length - start]
            scores = np.einsum("hd,thd->th", q[index], k) * q.shape[-1] ** -0.5
            previous, top = top, np.maximum(top, scores.max(0))
            weights, shrink = np.exp(scores - top), np.exp(previous - top)
            total = total * shrink + weights.sum(0)
            mixed = mixed * shrink[:, None] + np.einsum("th,thd->hd", weights, v)
        out[index] = mixed / total[:, None]
