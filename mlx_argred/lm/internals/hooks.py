"""The means by which a hook says what it expects of the function that it replaces."""

import inspect
from collections.abc import Callable
from functools import wraps
from importlib import import_module
from types import CodeType
from typing import Any


def mlx_lm_module(name: str) -> Any:
    """By name, since the package `mlx_lm` has a function `generate` that hides the module."""
    return import_module(f"mlx_lm.{name}")


def around(function: Callable[..., Any]) -> Callable[[Any], Any]:
    """A replacement that calls `function` with the original in front of its arguments."""
    return lambda original: wraps(original)(
        lambda *args, **kwargs: function(original, *args, **kwargs)
    )


def takes(*parameters: str) -> Callable[[Any], bool]:
    return lambda function: (
        list(inspect.signature(function).parameters) == " ".join(parameters).split()
    )


def uses(names: str) -> Callable[[Any], bool]:
    return lambda function: (
        set(names.split()) <= {*names_in(function), *inspect.signature(function).parameters}
    )


def names_in(function: Any) -> set[str]:
    """The attributes and globals that a function's code mentions."""
    code = getattr(function, "__code__", function)
    inner = (part for part in getattr(code, "co_consts", ()) if isinstance(part, CodeType))
    return set(getattr(code, "co_names", ())).union(*map(names_in, inner))
