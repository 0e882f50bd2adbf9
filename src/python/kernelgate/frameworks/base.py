"""What the worker needs from an array library."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from typing import Any

from ..abi import Tensor
from ..dtypes import BY_ARRAY_NAME, DType, array_name_of
from .allocations import Blocks

Arrays = dict[str, Any]


class Framework(ABC):
    name: str
    # Results of exactly this type are finished when they are returned, or on the call's stream.
    finished_type: type | None = None
    # Whether its arrays are values: never written, and perhaps copies of the harness's memory.
    immutable = False
    # Whether it computes on CUDA streams of its own, whichever one the call names.
    own_streams = False
    # If not, its kernels run on the host whatever the case's device.
    reaches_cuda = True

    def begin_case(self, tensors: list[Tensor], threads: int, stream: int) -> None:  # noqa: B027
        """Sets the library up for a case."""

    def end_case(self) -> None:  # noqa: B027
        """Gives back what the library kept for a case that is over."""

    def has_cuda(self) -> bool:
        """False if it is plain that this installation cannot use a card."""
        return True

    def peak_bytes(self) -> int:
        """The most device memory that it has handed out since the case began, if it can tell."""
        return 0

    @abstractmethod
    def view(self, tensor: Tensor) -> Any:
        """The tensor as one of this library's arrays."""

    def form_of(self, tensor: Tensor) -> tuple[tuple[int, ...], str]:
        """The shape and the dtype's name that its view has."""
        return tensor.shape, tensor.dtype.array_name

    def elements_of(self, array: Any) -> tuple[tuple[int, ...], DType | None]:
        """The shape and the dtype that a case would give an array."""
        return tuple(array.shape), BY_ARRAY_NAME.get(array_name_of(array.dtype))

    def bytes_changed(self, view: Any, tensor: Tensor) -> None:  # noqa: B027
        """Tells the library that a mutable view has been written behind its back."""

    def write_back(self, view: Any, tensor: Tensor) -> None:  # noqa: B027
        """After a call: gives the tensor what was written to a view that is only a copy."""

    def allocating_from(self, blocks: Blocks) -> AbstractContextManager[object]:
        """While it lasts, the arrays that a kernel makes to write into are among these blocks."""
        return nullcontext()

    def wait(self, array: Any) -> None:  # noqa: B027
        """Returns when the array has been computed."""

    def is_consumed(self, view: Any) -> bool:
        """Whether a call has made this immutable view unusable."""
        return False

    @abstractmethod
    def is_plain(self, array: Any) -> bool:
        """False for an array that could still do work when it is read."""

    @abstractmethod
    def address_of(self, array: Any) -> int:
        """Of its first element; 0 when no later call can change it."""

    @abstractmethod
    def copy(self, array: Any) -> Any:
        """Its values in new memory."""

    @abstractmethod
    def bytes_of(self, array: Any) -> bytes:
        """Its elements in row-major order, packed if their dtype is."""

    def strides_of(self, array: Any) -> tuple[int, ...] | None:
        """In elements; None where a case file could not state them."""
        return None

    @abstractmethod
    def store(self, array: Any, tensor: Tensor) -> None:
        """Copies an array of the tensor's shape into it, and waits for that."""

    def differentiate(
        self, forward: Callable[[Arrays], Arrays], inputs: Arrays, output_gradients: Arrays
    ) -> tuple[Arrays, Arrays]:
        """Runs `forward` on `inputs`; returns its outputs and the gradient of each input.

        With no `output_gradients` it only records what a backward pass would need.
        """
        raise NotImplementedError(
            f"{self.name} has no autograd: name grad_out, and compute the gradients in the kernel"
        )
