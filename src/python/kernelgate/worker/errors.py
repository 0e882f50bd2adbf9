"""Turns exceptions into the statuses and messages of host.h."""

from __future__ import annotations

import re
import traceback
from pathlib import Path

from .. import abi
from ..frameworks import cuda
from ..interpreter import gap_behind

_OUR_FILES = (str(Path(__file__).parents[1]), "<frozen importlib")
_INSTALLED = re.compile(r"/(?:site|dist)-packages/([^/]+)")
_ALLOCATION_FAILED = re.compile(
    r"out of memory|can't allocate memory|not enough memory|RESOURCE_EXHAUSTED|std::bad_alloc"
    r"|_ALLOC_FAILED",
    re.IGNORECASE,
)
# No kernel refuses a case with these: they come from a slip in its code, or end the program.
_SLIPS = (NameError, AttributeError, ImportError, SyntaxError, RecursionError, OSError, SystemExit)
_WANTS_A_CARD = re.compile(
    r"no NVIDIA driver|not compiled with CUDA|No CUDA GPUs|CUDA (is )?(not available|required)"
    r"|(must be|requires?|expected)[\w ]* (CUDA|GPU)\b",
    re.IGNORECASE,
)
_BAD_CALL = re.compile(
    r"missing \d+ required|unexpected keyword argument|positional arguments? but"
    r"|takes (exactly|at least|at most|no) [\w ]*arguments?"
    r"|multiple values for|object is not (callable|subscriptable|iterable)|cannot unpack|'NoneType'"
)


class Refusal(Exception):
    """The worker's own complaint about a kernel, which needs no traceback."""

    status = abi.FAILED


class SignatureError(Refusal):
    status = abi.ACCIDENT


class WrongResult(Refusal):
    status = abi.WRONG_RESULT


class LazyResult(Refusal):
    status = abi.LAZY_RESULT


class OutOfBounds(Refusal):
    status = abi.OUT_OF_BOUNDS


def _why_not_judged(error: BaseException) -> str:
    if gap := gap_behind(error):
        return gap
    if cuda.is_in_use or not isinstance(error, (AssertionError, RuntimeError, ValueError)):
        return ""
    frames = traceback.extract_tb(error.__traceback__)
    said = str(error).partition("\n")[0] or (frames[-1].line or "" if frames else "")
    is_assertion = isinstance(error, AssertionError) and bool(frames)
    if _WANTS_A_CARD.search(said) or (is_assertion and "is_cuda" in (frames[-1].line or "")):
        return f"it needs a card, and --device cuda: {said}"
    return ""


def status_of(error: BaseException) -> int:
    if _why_not_judged(error):
        return abi.UNJUDGED
    if isinstance(error, Refusal):
        return error.status
    if isinstance(error, NotImplementedError):
        return abi.UNSUPPORTED
    if isinstance(error, MemoryError) or type(error).__name__ == "OutOfMemoryError":
        return abi.OUT_OF_MEMORY
    if isinstance(error, RuntimeError) and _ALLOCATION_FAILED.search(str(error)):
        return abi.OUT_OF_MEMORY
    if isinstance(error, _SLIPS) or (isinstance(error, TypeError) and _BAD_CALL.search(str(error))):
        return abi.ACCIDENT
    return abi.FAILED


def _installed_package(frame: traceback.FrameSummary) -> str:
    found = _INSTALLED.search(frame.filename)
    return found[1] if found else ""


def _keep_users_frames(trace: traceback.TracebackException) -> None:
    """Of a library's frames only the one that raised is kept, unless the kernel is from it."""
    frames = [frame for frame in trace.stack if not frame.filename.startswith(_OUR_FILES)]
    own = ("", *map(_installed_package, frames[:1]))
    trace.stack[:] = [f for f in frames if f is frames[-1] or _installed_package(f) in own]
    for earlier in filter(None, (trace.__cause__, trace.__context__)):
        _keep_users_frames(earlier)


def describe(error: BaseException) -> str:
    """The exception on the first line, then its traceback through the user's code."""
    if isinstance(error, Refusal):
        return str(error)
    if why := _why_not_judged(error):
        return why
    if isinstance(error, SystemExit):
        headline = f"called sys.exit({error.code!r})"
    else:
        headline = f"{type(error).__name__}: {error}".partition("\n")[0].removesuffix(": ")
    if isinstance(error, NotImplementedError) and "\n" not in str(error):
        return headline
    trace = traceback.TracebackException.from_exception(error)
    _keep_users_frames(trace)
    details = "".join(trace.format()).rstrip()
    return headline if details == headline else f"{headline}\n{details}"
