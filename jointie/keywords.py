"""Keyword settings, with a helpful error for a misspelt one."""

from __future__ import annotations

import inspect
from collections.abc import Callable
from functools import wraps
from inspect import Parameter
from typing import Any, TypeVar, cast

from jointie.mln.errors import InputError

Function = TypeVar("Function", bound=Callable[..., Any])


class UnknownSetting(InputError, TypeError):
    """Also a `TypeError`, which Python itself would raise."""


def known_keywords(function: Function) -> Function:
    """Refuse an unknown keyword with the list of those that the function takes."""
    parameters = inspect.signature(function).parameters
    settings = [name for name, it in parameters.items() if it.kind == it.KEYWORD_ONLY]

    @wraps(function)
    def checked(*arguments: Any, **keywords: Any) -> Any:
        for name in keywords:
            if name not in parameters:
                about = f"{function.__qualname__} has no setting '{name}'"
                raise UnknownSetting(f"{about}; it takes {', '.join(settings)}")
        return function(*arguments, **keywords)

    return cast(Function, checked)


def takes(record: type) -> Callable[[Function], Function]:
    """`known_keywords`, for a function whose ``**settings`` are the keys of this `TypedDict`.

    Its signature lists them, as `help` and completion need.
    """

    def decorate(function: Function) -> Function:
        signature = inspect.signature(function)
        named = [it for it in signature.parameters.values() if it.kind != it.VAR_KEYWORD]
        keys = [
            Parameter(key, Parameter.KEYWORD_ONLY, default=None) for key in record.__annotations__
        ]
        cast(Any, function).__signature__ = signature.replace(parameters=[*named, *keys])
        return known_keywords(function)

    return decorate
