"""Puts our routers and selections into a loaded model.

A class gets one method that looks for a mark on its instance. So a module keeps its type and its
parameters, and other models of that class are left as they are.
"""

import sys
import warnings
from collections.abc import Callable, Hashable, Iterator
from functools import wraps
from typing import Any, Protocol, TypeVar

import mlx.core as mx

from .._backends import choice

Method = Callable[..., Any]
_Result = TypeVar("_Result")

_MARK = "_argred_mark"


class Swap(Protocol):
    """A replacement for one method of one class."""

    @property
    def method(self) -> str: ...

    def replacement(self, original: Method) -> Method:
        """A method that calls `original` wherever ours has not proved to be the same."""

    def is_trusted(self, original: Method, module: Any) -> bool:
        """Whether that runs our code for `module`, in its present dtype on the default device."""


class _State:
    """Marks that were made before the last `unpatch_models` no longer count."""

    mark = 0


# The original and its replacement, by class and name.
_installed: dict[tuple[type, str], tuple[Method, Method]] = {}
_verdicts: dict[Hashable, Any] = {}


def patch_model(model: Any) -> list[str]:
    """Speeds up the routers and the sparse-attention selection of a loaded model.

    Each is first compared with mlx-lm's own on inputs with ties. If the two differ, or ours does
    not compile, mlx-lm's stays and a warning says so. `unpatch` undoes this.

    Args:
        model: An `mlx.nn.Module` from mlx-lm. It is changed in place, but its parameters are not.

    Returns:
        The names of the modules that now use this package. A dense model has none.

    Example:
        >>> import mlx.nn
        >>> mlx_argred.lm.patch_model(mlx.nn.Linear(2, 2))
        []
    """
    if not callable(getattr(model, "named_modules", None)):
        raise TypeError(
            f"[patch_model] model must be an mlx.nn.Module but got {type(model).__name__}."
        )
    names = []
    for name, module in reversed(model.named_modules()):
        for owner, swap in _swaps_for(type(module)):
            original = _installed.get((owner, swap.method), [vars(owner)[swap.method]])[0]
            if not _is_in_place(owner, original):
                _warn(f"{owner.__name__}.{swap.method}", "other code has replaced it")
            elif swap.is_trusted(original, module):
                _install(owner, swap, original)
                vars(module)[_MARK] = _State.mark
                names.append(name)
    return names


def unpatch_models() -> None:
    _State.mark += 1
    _verdicts.clear()
    for (owner, name), (original, method) in list(_installed.items()):
        if vars(owner)[name] is method:  # under another's wrapper it stays, with no mark to act on
            setattr(owner, name, original)
            del _installed[owner, name]


def proved(
    key: Hashable, what: str, prove: Callable[..., _Result | None], *arguments: Any
) -> _Result | None:
    """What `prove` gave for this key, on this device. None means a mismatch, as any error does."""
    key = key, mx.default_device().type, getattr(choice.backend, "name", "") == "stock"
    verdict: _Result | None = _verdicts.get(key)
    if verdict is None and key not in _verdicts:
        try:
            verdict, cause = prove(*arguments), "ours gave other results on probe inputs"
        except Exception as error:
            verdict, cause = None, f"the probe failed with {type(error).__name__}: {error}"
        _verdicts[key] = verdict
        if verdict is None:
            _warn(what, cause)
    return verdict


def _warn(what: str, cause: str) -> None:
    warnings.warn(
        f"[mlx_argred] {what} is left as it is, since {cause}.", RuntimeWarning, stacklevel=2
    )


def _is_in_place(owner: type, method: Any) -> bool:
    """Whether that is the class's own code. Replacing a wrapper would lose what it adds."""
    code = getattr(method, "__code__", None)
    return code is not None and code.co_filename == sys.modules[owner.__module__].__file__


def _swaps_for(kind: type) -> Iterator[tuple[type, Swap]]:
    for owner in kind.__mro__:
        if owner.__module__.startswith("mlx_lm."):
            from .internals.families import swap_for

            if swap := swap_for(owner):
                yield owner, swap


def _install(owner: type, swap: Swap, original: Method) -> None:
    if (owner, swap.method) in _installed:
        return
    ours = swap.replacement(original)

    @wraps(original)
    def method(module: Any, *args: Any, **kwargs: Any) -> Any:
        is_marked = module.__dict__.get(_MARK) == _State.mark
        return (ours if is_marked else original)(module, *args, **kwargs)

    _installed[owner, swap.method] = original, method
    setattr(owner, swap.method, method)
