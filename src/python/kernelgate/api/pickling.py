"""Writes a function as the caller holds it now, with whatever has been redefined or patched."""

from __future__ import annotations

import contextlib
import dataclasses
import dis
import importlib
import inspect
import io
import linecache
import marshal
import os
import pickle
import site
import sys
from collections.abc import Iterator
from importlib.machinery import PathFinder
from types import CodeType, FunctionType, ModuleType
from typing import Any

import cloudpickle

from ..errors import Error
from ..worker.imports import is_installed
from ..worker.loaded import file_of
from ..worker.pickled import Header
from . import rebuilding

_PACKAGE = __name__.partition(".")[0]
_CUSTOM_OP_PARTS = ("_abstract_fn", "_setup_context_fn", "_backward_fn")


def _is_the_users(file: str) -> bool:
    return file.endswith(".py") and not is_installed(file)


_others: dict[str, object] = {}  # modules that are known to be no user's


def _users_modules() -> list[ModuleType]:
    found = []
    for name, module in sys.modules.copy().items():
        if _others.get(name) is module:
            continue
        is_ours = name.partition(".")[0] == _PACKAGE
        if _is_the_users(file_of(module) or "") and not is_ours and module.__name__ == name:
            found.append(module)
        else:
            _others[name] = module
    return found


def _is_importable(module: ModuleType) -> bool:
    """Not so for a script, or for a test file that pytest has loaded by its path."""
    spec, search = None, sys.path
    for part in module.__name__.split("."):
        if (spec := PathFinder.find_spec(part, search)) is None:
            return False
        search = list(spec.submodule_search_locations or ())
    return module.__name__ != "__main__" and spec is not None and spec.origin == file_of(module)


@contextlib.contextmanager
def _by_value(modules: list[ModuleType]) -> Iterator[None]:
    already = cloudpickle.list_registry_pickle_by_value()
    added = [module for module in modules if module.__name__ not in already]
    for module in added:
        cloudpickle.register_pickle_by_value(module)
    try:
        yield
    finally:
        for module in added:
            cloudpickle.unregister_pickle_by_value(module)


def _is_a(value: object, package: str, *kinds: str) -> bool:
    """Without importing that package."""
    return any(
        kind.__name__ in kinds and str(kind.__module__).partition(".")[0] == package
        for kind in type(value).__mro__
    )


def _installed_name(value: Any, function: Any) -> tuple[str, str] | None:
    module = sys.modules.get(function.__module__)
    file = file_of(module)
    if file is None or _is_the_users(file) or getattr(module, function.__name__, None) is not value:
        return None
    return function.__module__, function.__name__


class _Pickler(cloudpickle.Pickler):  # type: ignore[misc]
    def __init__(self, stream: io.BytesIO, by_value: list[ModuleType]) -> None:
        super().__init__(stream)
        self._by_value = {module.__name__: module for module in by_value}
        self.late: list[tuple[str, ModuleType]] = []
        self.header = Header(path=_own_import_folders())
        self.custom_ops: list[object] = []

    def reducer_override(self, value: Any) -> Any:
        self._note_origin(value)
        return self._reduced(value) or super().reducer_override(value)

    def _reduced(self, value: Any) -> Any:
        if isinstance(value, CodeType):  # cloudpickle drops the name of its file
            return marshal.loads, (marshal.dumps(value),)
        if _is_a(value, "torch", "_OpNamespace"):
            self._note_operators({value.name}, [])
            return rebuilding.attribute, ("torch", f"ops.{value.name}")
        # Such as torch.ops and torch.backends.cudnn, which have classes of their own.
        if isinstance(value, ModuleType) and type(value) is not ModuleType:
            known = next((key for key, each in sys.modules.copy().items() if each is value), None)
            return known and (importlib.import_module, (known,))
        if _is_a(value, "triton", "JITFunction", "InterpretedFunction"):
            self.header.imports.append("triton")
            if name := _installed_name(value, value.fn):
                return rebuilding.attribute, name
            given = {**vars(value), **getattr(value, "kwargs", {})}
            options = {key: given.get(key) for key in ("do_not_specialize", "noinline", "debug")}
            source = given.get("raw_src") or inspect.getsourcelines(value.fn)[0]
            return rebuilding.triton_kernel, (value.fn, source, options)
        if isinstance(value, FunctionType) and "_torchdynamo_orig_callable" in vars(value):
            context = inspect.getclosurevars(value).nonlocals.get("self")
            if _is_a(context, "torch", "OptimizeContext"):
                return rebuilding.decorated, (context, vars(value)["_torchdynamo_orig_callable"])
        if _is_a(value, "functools", "_lru_cache_wrapper") and not _installed_name(value, value):
            return rebuilding.cached, (value.__wrapped__, value.cache_parameters())
        if _is_a(value, "torch", "CustomOpDef"):
            if name := _installed_name(value, value._init_fn):
                return rebuilding.attribute, name
            parts = {key: getattr(value, key) for key in _CUSTOM_OP_PARTS}
            return rebuilding.custom_op, (value._qualname, value._schema, value._init_fn, parts)
        if _is_a(value, "torch", "OpOverload", "OpOverloadPacket"):
            self._note_operators({str(value).partition(".")[0]}, [])
            return rebuilding.attribute, ("torch", f"ops.{value}")
        # PyTorch would refuse the first, and forget that the second is compiled.
        if _is_a(value, "torch", "Module") and (
            "parametrizations" in value._modules or vars(value).get("_compiled_call_impl")
        ):
            return object.__new__, (type(value),), vars(value)
        if _is_a(value, "torch", "Tensor") and value.is_cuda:
            is_parameter = _is_a(value, "torch", "Parameter")
            return rebuilding.card_tensor, (value.detach().cpu(), is_parameter, value.requires_grad)
        return None

    def _note_origin(self, value: Any) -> None:
        if isinstance(value, ModuleType):
            self.header.imports.append(value.__name__)
        elif isinstance(value, (type, FunctionType)):
            self.header.imports.append(str(value.__module__))
        elif isinstance(value, CodeType) and not os.path.exists(value.co_filename):
            self.header.cells[value.co_filename] = linecache.getlines(value.co_filename)
        if isinstance(value, FunctionType) and value.__module__ in self._by_value:
            self._note_late_imports(value)
        if isinstance(value, FunctionType) and "ops" in value.__code__.co_names:
            beside = [sys.modules.get(value.__module__), *value.__globals__.values()]
            self._note_operators(set(value.__code__.co_names), beside)

    def _note_late_imports(self, function: FunctionType) -> None:
        """An import inside a function would otherwise read the file again."""
        package = function.__globals__.get("__package__")
        for statement in dis.get_instructions(function):
            if statement.opname in ("IMPORT_NAME", "IMPORT_FROM"):
                names = {statement.argval, f"{package}.{statement.argval}"} & self._by_value.keys()
                self.late += [
                    (name, self._by_value[name]) for name in names - dict(self.late).keys()
                ]

    def _note_operators(self, names: set[str], beside: list[object]) -> None:
        """torch.ops finds one by its name, so nothing leads to the code that has defined it."""
        torch = sys.modules.get("torch")
        if torch is None or not (spaces := names.intersection(torch.ops) - {"aten", "prims"}):
            return
        defined = torch._library.custom_ops.OPDEFS.items()
        ours = [op for name, op in defined if name.partition("::")[0] in spaces]
        self.custom_ops += ours
        self.header.libraries += sorted(torch.ops.loaded_libraries)
        if not ours:
            modules = (each for each in beside if isinstance(each, ModuleType))
            self.header.registering += [each.__name__ for each in modules if _is_importable(each)]


def _own_import_folders() -> list[str]:
    """Those that a new interpreter would not have."""
    usual = (sys.prefix + "/lib", sys.base_prefix + "/lib", site.getusersitepackages())
    folders = (os.path.abspath(entry) for entry in sys.path)
    return [each for each in dict.fromkeys(folders) if not each.startswith(usual)]


def _dumps(name: str, value: object, framework: str, by_value: list[ModuleType]) -> bytes:
    stream = io.BytesIO()
    pickler = _Pickler(stream, by_value)
    with _by_value(by_value):
        pickler.dump({name: value, "_modules": pickler.late, "_custom_ops": pickler.custom_ops})
    header = pickler.header
    parts = (module.split(".") for module in (framework, *header.imports))
    header.imports = sorted({".".join(part[:length]) for part in parts for length in (1, 2, None)})
    return pickle.dumps(dataclasses.asdict(header)) + stream.getvalue()


def buffers_reached_by(function: object) -> list[Any]:
    """Those of the modules in its closure, and among the globals that it names."""
    found: list[Any] = []

    class Finder(_Pickler):
        def persistent_id(self, value: Any) -> str | None:
            if not _is_a(value, "torch", "Module", "Tensor"):
                return None
            found.extend(value.buffers() if _is_a(value, "torch", "Module") else ())
            return "seen"

    with contextlib.suppress(Exception), _by_value(_users_modules()):
        Finder(io.BytesIO(), []).dump(function)
    return found


def pickled(name: str, value: object, framework: str, imports_modules: bool) -> bytes:
    """The user's own modules go in too, unless they hold what only an import can make again."""
    modules = _users_modules()
    if not imports_modules:
        with contextlib.suppress(Exception):
            return _dumps(name, value, framework, modules)
    try:
        return _dumps(name, value, framework, [m for m in modules if not _is_importable(m)])
    except Exception as error:
        raise Error(
            f"{name} cannot be sent to a worker: {error}. Define it, or the object that it "
            "uses, at the top level of a module that can be imported."
        ) from error
