"""The callbacks of host.h. None may raise: ctypes would return garbage."""

from __future__ import annotations

import contextlib
import ctypes
import os
import traceback
from collections.abc import Callable
from functools import partial

from .. import abi, interpreter
from .binding import Arguments, Binding, Wrapper
from .call import Call, fail
from .debugging import offer_post_mortem
from .errors import Refusal, describe, status_of
from .kernel import Kernel, Settings, load_kernel
from .loaded import LoadedFiles
from .results import settle
from .shown import showing


def _as_requested(arguments: Arguments) -> Wrapper:
    """The driver has a PyTorch reference lifted to fp64, and any other kernel run as it is."""
    if arguments.call.params.pop("kernelgate.show", False):
        return partial(showing, arguments.call)
    if "kernelgate.run" not in arguments.call.params:
        return lambda run: run
    from ..tracing.request import Request  # it imports PyTorch

    return Request(arguments).wrap


class Host:
    _kernel: Kernel

    def __init__(self, settings: Settings, describe_call: Callable[[int], bytes]) -> None:
        self._settings = settings
        self._describe_call = describe_call
        self._text = ctypes.create_string_buffer(1)
        self._state: object = None
        self._loaded = LoadedFiles()
        self._bindings: dict[int, Binding] = {}
        self._differentiable: list[str] = []

    def load(self, target: bytes, symbol: bytes) -> int | None:
        self._loaded.stop_watching()
        try:
            self._kernel = load_kernel(
                os.fsdecode(target), os.fsdecode(symbol), self._settings, self._loaded.unreported
            )
        except BaseException as error:
            return self._keep(describe(error).encode(errors="backslashreplace"))
        if self._settings.old_tree is None:  # nothing new can appear in an old revision
            self._loaded.watch_imports()
        return None

    def sources(self) -> int:
        return self._keep(b"\n".join(map(os.fsencode, sorted(self._kernel.sources))))

    def loaded(self) -> int | None:
        files = self._loaded.take_new()
        return self._keep(b"\n".join(map(os.fsencode, files))) if files else None

    def prepare(self, address: int, _state: int) -> int:
        try:
            arguments = self._arguments(address)
            call = arguments.call
            arguments.framework.begin_case(list(call.tensors.values()), call.threads, call.stream)
            interpreter.CALL.tensors = call.tensors.values()
            interpreter.CALL.note = call.note
            under = _as_requested(arguments)
            if self._kernel.prepare is not None:
                self._state = under(arguments.bind(self._kernel.prepare, None))()
            binding = Binding(arguments, self._kernel.function, self._state, under, [])
            self._bindings[address] = binding
            self._differentiable = binding.differentiable
        except BaseException as error:
            return self._fail(address, error)
        return abi.OK

    def call(self, address: int) -> int:
        # All of this is on the clock.
        try:
            binding = self._bindings.get(address) or self._bind(address)
            binding.result = None  # so that the allocator can reuse it
            result = binding.run()
            if result is not None:
                binding.result = result if type(result) is binding.finished_type else settle(result)
        except BaseException as error:
            return self._fail(address, error)
        return 0

    def collect(self, address: int) -> int:
        try:
            binding = self._bindings[address]
            if any(map(binding.shares_result_with, self._bindings.values())):
                binding.result = None
                return abi.RESULT_REPLACED
            binding.collect(self._settings.helper)
        except BaseException as error:
            return self._fail(address, error)
        return abi.OK

    def tensors_changed(self) -> None:
        for address, binding in list(self._bindings.items()):
            try:
                binding.bytes_changed()
            except BaseException:  # the next call starts afresh, and can report what goes wrong
                del self._bindings[address]

    def guard_allocations(self, poison: int) -> None:
        for binding in self._bindings.values():
            binding.guard_next_call(poison)

    def release(self, _state: int) -> None:
        try:
            if self._kernel.release is not None and self._kernel.prepare is not None:
                self._kernel.release(self._state)
        except BaseException:  # the case has been judged
            traceback.print_exc()
        self._bindings.clear()
        interpreter.CALL.forget()
        self._state = None
        with contextlib.suppress(BaseException):  # the harness will notice a device that has failed
            self._kernel.framework.end_case()

    def reads(self, param: bytes) -> int:
        functions = self._kernel.function, self._kernel.prepare
        return any(each is not None and each.may_read(os.fsdecode(param)) for each in functions)

    def framework(self) -> int:
        return self._keep(self._kernel.framework.name.encode())

    def affinity(self) -> int:
        if not self._kernel.framework.reaches_cuda:
            return abi.HOST_ONLY
        if not self._kernel.uses_triton:
            return abi.ANYWHERE
        can_compile = not self._settings.wants_interpreter and self._kernel.framework.has_cuda()
        return abi.PREFERS_CUDA if can_compile else abi.ANYWHERE

    def peak_bytes(self) -> int:
        with contextlib.suppress(BaseException):  # the harness will notice a device that has failed
            return self._kernel.framework.peak_bytes()
        return 0

    def _arguments(self, address: int) -> Arguments:
        return Arguments(Call(address, self._describe_call(address)), self._kernel.framework)

    def _bind(self, address: int) -> Binding:
        arguments = self._arguments(address)
        under = _as_requested(arguments)
        binding = Binding(
            arguments, self._kernel.function, self._state, under, self._differentiable
        )
        self._bindings[address] = binding
        return binding

    def _keep(self, text: bytes) -> int:
        self._text = ctypes.create_string_buffer(text)
        return ctypes.addressof(self._text)

    def _fail(self, address: int, error: BaseException) -> int:
        status, message = abi.FAILED, type(error).__name__
        with contextlib.suppress(BaseException):  # even an exception's __str__ may raise
            status, message = status_of(error), describe(error)
            if not isinstance(error, Refusal):
                offer_post_mortem(error)
        if self._kernel.framework_is_guessed and isinstance(error, (TypeError, AttributeError)):
            name = self._kernel.framework.name
            message += f'\nIt was given {name} tensors; set "framework" if it expects others.'
        fail(address, message)
        return status
