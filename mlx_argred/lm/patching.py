"""Puts the hooks of `internals/` into mlx-lm, and takes them out again."""

import sys
import warnings
from collections.abc import Callable
from types import ModuleType
from typing import Any, NamedTuple

from .models import unpatch_models


class Hook(NamedTuple):
    """A replacement for the function `name` of a module or a class."""

    owner: Any
    name: str
    wrap: Callable[[Any], Any]  # from the original to its replacement
    fits: Callable[[Any], bool]  # whether the original is the one that `wrap` was written for


# The original and its replacement, by owner and name.
_applied: dict[tuple[Any, str], tuple[Any, Any]] = {}


def patch() -> None:
    """Makes mlx-lm's samplers, batches, speculative decoding, loading and server use this package.

    A second call does nothing. Names that a module has already imported from mlx-lm are replaced
    too. Where a part of mlx-lm is not as expected, its own code runs and one warning says so.

    Example:
        >>> mlx_argred.lm.patch()
        >>> from mlx_lm.sample_utils import make_sampler
        >>> make_sampler(0.7) is mlx_argred.lm.make_sampler(0.7)
        True
        >>> mlx_argred.lm.unpatch()
    """
    from .internals import features

    if _applied:
        return
    unfit = []
    for feature, hooks in features().items():
        originals = [getattr(hook.owner, hook.name, None) for hook in hooks]
        pairs = list(zip(hooks, originals, strict=True))
        if not all(callable(original) and hook.fits(original) for hook, original in pairs):
            unfit.append(feature)
            continue
        for hook, original in pairs:
            _applied[hook.owner, hook.name] = original, hook.wrap(original)
            _rebind(hook.owner, hook.name, *_applied[hook.owner, hook.name])
    if unfit:
        warnings.warn(
            "[mlx_argred] This mlx-lm differs from the releases that we test, so its own code "
            f"runs for: {', '.join(unfit)}.",
            RuntimeWarning,
            stacklevel=2,
        )


def unpatch() -> None:
    """Undoes `patch` and `patch_model`. Running generators carry on with mlx-lm's own code."""
    unpatch_models()
    while _applied:
        (owner, name), (original, replacement) = _applied.popitem()
        _rebind(owner, name, replacement, original)


def unpatched(owner: Any, name: str) -> Any:
    """mlx-lm's own function, whether or not it is patched."""
    return _applied[owner, name][0] if (owner, name) in _applied else getattr(owner, name)


def _rebind(owner: Any, name: str, old: Any, new: Any) -> None:
    holders = list(sys.modules.values()) if isinstance(owner, ModuleType) else [owner]
    for holder in holders:
        if getattr(holder, "__dict__", {}).get(name) is old:
            setattr(holder, name, new)
