"""Matches a function's signature with a case's tensors and params."""

from __future__ import annotations

import difflib
import functools
import inspect
from collections.abc import Callable, Mapping
from inspect import Parameter
from typing import Any

from .call import Call
from .errors import SignatureError
from .keywords import may_read_keyword

_BY_POSITION = (Parameter.POSITIONAL_ONLY, Parameter.POSITIONAL_OR_KEYWORD)
_VARIADIC = (Parameter.VAR_POSITIONAL, Parameter.VAR_KEYWORD)


def _body_of(function: Any) -> Any:
    # A torch.nn.Module's own signature is (*args, **kwargs).
    return getattr(function, "forward", function)


def signature_of(function: Any) -> inspect.Signature:
    try:
        return inspect.signature(_body_of(function))
    except (TypeError, ValueError):  # written in C
        return inspect.Signature([Parameter("inputs", Parameter.VAR_POSITIONAL)])


class Function:
    """A user's callable, and what its signature asks for."""

    def __init__(self, name: str, target: Callable[..., object]) -> None:
        self.name = name
        self.target = target
        self.signature = signature_of(target)
        everything = self.signature.parameters.values()
        self._parameters = [each for each in everything if each.kind not in _VARIADIC]
        self.names = {each.name for each in self._parameters}
        self._takes_args = any(each.kind is Parameter.VAR_POSITIONAL for each in everything)
        self._keywords = next(
            (each.name for each in everything if each.kind is Parameter.VAR_KEYWORD), None
        )

    def may_read(self, name: str) -> bool:
        return name in self.names or (
            self._keywords is not None
            and may_read_keyword(_body_of(self.target), self._keywords, name)
        )

    def read_case(self, call: Call) -> None:
        """Before anything else is asked of it for this call's case."""

    def set_up(self, values: Mapping[str, Any], call: Call) -> None:
        """Off the clock: before it is bound to these values, and whenever they have changed."""

    def leaves_for(self, inputs: dict[str, Any]) -> dict[str, Any]:
        """What autograd differentiates by, to give the gradients of these."""
        return inputs

    def finished(self, result: Any, view_of: Callable[[str], Any]) -> Any:
        """Off the clock: the result, with the gradients of the inputs for those of the leaves."""
        return result

    def takes_all_keywords(self) -> bool:
        return self._keywords is not None and not self._takes_args

    def bind(
        self, values: Mapping[str, object], on_request: Mapping[str, object], inputs: list[str]
    ) -> Callable[[], object]:
        """`on_request` goes only to a signature that names it; `inputs` fill a bare *args."""
        offered = {**on_request, **values}
        arguments: list[object] = []
        keywords: dict[str, object] = {}
        in_order = True  # by position where possible: vmap and custom_vjp take nothing else
        # A keyword costs more than a default does, which a kernel of microseconds would show.
        is_plain = inspect.isfunction(self.target) and not vars(self.target)
        last = max(
            (i for i, each in enumerate(self._parameters) if each.name in offered), default=0
        )
        for index, parameter in enumerate(self._parameters):
            if parameter.name in offered:
                value = offered[parameter.name]
            elif parameter.default is Parameter.empty:
                raise self._unknown(parameter.name, offered)
            elif parameter.kind is Parameter.POSITIONAL_ONLY or (
                is_plain and index < last and parameter.kind in _BY_POSITION
            ):
                value = parameter.default
            else:
                in_order = False
                continue
            if in_order and parameter.kind in _BY_POSITION:
                arguments.append(value)
            else:
                keywords[parameter.name] = value
        if self._takes_args and not self.names.intersection(inputs):
            arguments += [values[name] for name in inputs]
        elif self._keywords is not None:
            keywords.update({name: values[name] for name in values if name not in self.names})
        return functools.partial(self.target, *arguments, **keywords)

    def _unknown(self, name: str, offered: Mapping[str, object]) -> SignatureError:
        near = difflib.get_close_matches(name, offered, n=1)
        hint = f" (did you mean {near[0]}?)" if near else ""
        return SignatureError(
            f"{self.name} takes {name}, which this case does not have{hint}. "
            f"Arguments are passed by name, from: {', '.join(offered)}"
        )
