"""Puts our routers and selections into a loaded model.

A class gets one method that looks for a mark on its instance. So a module keeps its type and its
parameters, and other models of that class are left as they are.
"""

import warnings
from collections.abc import Callable, Hashable, Iterator
from functools import wraps
from itertools import count
from typing import Any, Protocol, TypeVar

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

    marks = count()
    mark = next(marks)


_originals: dict[tuple[type, str], Method] = {}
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
            original = _originals.get((owner, swap.method), vars(owner)[swap.method])
            if swap.is_trusted(original, module):
                _install(owner, swap, original)
                vars(module)[_MARK] = _State.mark
                names.append(name)
    return names


def unpatch_models() -> None:
    _State.mark = next(_State.marks)
    _verdicts.clear()
    while _originals:
        (owner, method), original = _originals.popitem()
        setattr(owner, method, original)


def proved(
    key: Hashable, what: str, prove: Callable[..., _Result | None], *arguments: Any
) -> _Result | None:
    """What `prove` gave for this key. None means a mismatch, and so does any error."""
    verdict: _Result | None = _verdicts.get(key)
    if verdict is None and key not in _verdicts:
        try:
            verdict, cause = prove(*arguments), "ours gave other results on probe inputs"
        except Exception as error:
            verdict, cause = None, f"ours failed with {type(error).__name__}: {error}"
        _verdicts[key] = verdict
        if verdict is None:
            message = f"[mlx_argred] mlx-lm's own {what} stays in place, since {cause}."
            warnings.warn(message, RuntimeWarning, stacklevel=2)
    return verdict


def _swaps_for(kind: type) -> Iterator[tuple[type, Swap]]:
    for owner in kind.__mro__:
        package, _, family = owner.__module__.rpartition(".")
        if package == "mlx_lm.models":
            from .internals.families import SWAPS

            swap = SWAPS.get(f"{family}.{owner.__name__}")
            if swap and swap.method in vars(owner):
                yield owner, swap


def _install(owner: type, swap: Swap, original: Method) -> None:
    if (owner, swap.method) in _originals:
        return
    ours = swap.replacement(original)

    @wraps(original)
    def method(module: Any, *args: Any, **kwargs: Any) -> Any:
        is_marked = module.__dict__.get(_MARK) == _State.mark
        return (ours if is_marked else original)(module, *args, **kwargs)

    _originals[owner, swap.method] = original
    setattr(owner, swap.method, method)
