"""The only code that imports mlx-lm or knows its private names. It is written for mlx-lm 0.32.2.

Each hook says what it expects of the function that it replaces. A feature is patched only if all
its hooks fit.
"""

from collections.abc import Callable
from typing import Any

from ..models import patch_model
from ..patching import Hook
from . import generation, server
from .hooks import around, mlx_lm_module, uses


def command_named(name: str) -> Callable[[], None]:
    main: Callable[[], None] = mlx_lm_module(name).main
    return main


def features() -> dict[str, list[Hook]]:
    loading = Hook(mlx_lm_module("utils"), "load_model", around(_load), uses("load_weights"))
    return generation.features() | server.features() | {"patching models on load": [loading]}


def _load(load: Any, *args: Any, **kwargs: Any) -> Any:
    model, config = load(*args, **kwargs)
    patch_model(model)
    return model, config
