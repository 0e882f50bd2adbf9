"""Parameters that hold the reference's in another order: transposed, fused, split or interleaved.

Each is known by its lines, which are its rows or columns, or equal pieces of a vector. Its gradient
can then be put back in the reference's order. Saved cases name these classes.
"""

from __future__ import annotations

import functools
from collections import defaultdict
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

from ..frameworks import framework_named
from ..worker.weights import outlines_of, paired, state_of

# Fewer 16-bit values could all be found among the reference's by chance.
_FEWEST_TELLING = 16


class Cut(NamedTuple):
    """A way to see a tensor as lines of one width."""

    axis: int
    width: int

    def lines(self, tensor: Any) -> Any:
        return tensor.movedim(self.axis, -1).reshape(-1, self.width)

    def joined(self, lines: Any, like: Any) -> Any:
        return lines.reshape(like.movedim(self.axis, -1).shape).movedim(-1, self.axis)


class Part(NamedTuple):
    """Lines that a side's parameter has in common with one of the reference's."""

    own: str
    own_cut: Cut
    own_lines: list[int]
    source: str
    source_cut: Cut
    source_lines: list[int]

    def in_source_order(self, gradient: Any, source: Any) -> Any:
        lines = gradient.new_zeros(source.numel() // self.source_cut.width, self.source_cut.width)
        lines[self.source_lines] = self.own_cut.lines(gradient)[self.own_lines]
        return self.source_cut.joined(lines, source)


_Places = Mapping[bytes, list[tuple[str, Cut, int]]]


def is_uniform(tensor: Any) -> bool:
    flat = tensor.reshape(-1)
    return len(flat) > 1 and bool((flat == flat[0]).all())


def _cuts_of(tensor: Any) -> list[Cut]:
    if tensor.dim() == 1:
        return [Cut(0, width) for width in range(len(tensor), 0, -1) if len(tensor) % width == 0]
    return [Cut(axis, size) for axis, size in enumerate(tensor.shape) if size > 1]


def _bytes_of_lines(tensor: Any, cut: Cut) -> list[bytes]:
    data, size = framework_named("torch").bytes_of(cut.lines(tensor)), tensor.element_size()
    return [data[at : at + size * cut.width] for at in range(0, len(data), size * cut.width)]


def _parts_of(name: str, tensor: Any, places_of: Callable[[Any, int], _Places]) -> list[Part]:
    """None unless each line is in exactly one place, since a guess could fail a right kernel."""
    for cut in _cuts_of(tensor):
        places = places_of(tensor.dtype, cut.width)
        found = [places.get(line, []) for line in _bytes_of_lines(tensor, cut)]
        if len({each[0] for each in found if len(each) == 1}) < len(found):
            continue
        parts: dict[tuple[str, Cut], Part] = {}
        for own_line, [(source, source_cut, line)] in enumerate(found):
            part = parts.setdefault(
                (source, source_cut), Part(name, cut, [], source, source_cut, [])
            )
            part.own_lines.append(own_line)
            part.source_lines.append(line)
        return list(parts.values())
    return []


def _is_among(tensor: Any, others: Mapping[str, Any]) -> bool:
    kind = tensor.dtype, tensor.shape
    return any(
        (other.dtype, other.shape) == kind and tensor.equal(other.to(tensor.device))
        for other in others.values()
    )


def _parameters_of(module: Any) -> dict[str, Any]:
    chosen = {id(each) for each in module.parameters()}
    return {name: each.detach() for name, each in state_of(module).items() if id(each) in chosen}


def repacked_parts(module: Any, reference: Any) -> tuple[Part, ...]:
    own, theirs = _parameters_of(module), _parameters_of(reference)
    pairs = paired(outlines_of(own), outlines_of(theirs))

    @functools.cache
    def places_of(dtype: Any, width: int) -> _Places:
        places = defaultdict(list)
        for name, source in theirs.items():
            # More ones or zeros, beside a copy of these, are more likely something else.
            if source.dtype != dtype or (is_uniform(source) and _is_among(source, own)):
                continue
            for cut in (each for each in _cuts_of(source) if each.width == width):
                for index, line in enumerate(_bytes_of_lines(source, cut)):
                    places[line].append((name, cut, index))
        return places

    return tuple(
        part
        for name, tensor in own.items()
        if tensor.numel() >= (_FEWEST_TELLING if name in pairs else 1)
        and not _is_among(tensor, theirs)
        for part in _parts_of(name, tensor, places_of)
    )
