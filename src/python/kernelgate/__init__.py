"""Runs Python kernels for the kernelgate command, and captures calls for it to replay."""

from .capturing.attention import translate_sdpa
from .capturing.capture import Capture, capture
from .capturing.op_call import NotReplayable, OpCall

__all__ = ["Capture", "NotReplayable", "OpCall", "capture", "translate_sdpa"]
