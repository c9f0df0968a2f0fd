"""The CPU backend: the extension in `cpu/`, where it was built for the running MLX."""

import os
import warnings
from functools import cache
from importlib import import_module
from importlib.util import find_spec
from typing import TYPE_CHECKING, Any

import mlx.core as mx

from ..._core.dtypes import FORMATS
from ..._core.mlx_quirks import mlx_version
from ..._core.requests import PENALTY_SETTINGS, Function, Request, Routing, Sampling, Shape, Stream
from ..._transforms.rules import with_rules
from ..routing_steps import routing_in_steps
from .cores import usable_cores

if TYPE_CHECKING:
    from ._native import Engine

_BUILT_FOR = f"{__package__}._built_for"


class CpuBackend:
    name = "cpu"
    replays = False  # a graph is one call into the extension

    def __init__(self, engine: "Engine") -> None:
        self.engine = engine

    def prepare(self, request: Request, shape: Shape, dtype: mx.Dtype, stream: Stream) -> Function:
        # The other primitives have rules of their own.
        if isinstance(request, Sampling | Routing) or getattr(request, "with_lengths", False):
            return with_rules(self._bare, request, shape, dtype, stream)
        return self._bare(request, shape, dtype, stream)

    def penalties(
        self, shape: Shape, dtype: mx.Dtype, places: int, stream: Stream
    ) -> Function | None:
        """As `GpuBackend.penalties`."""

        def run(logits: mx.array, history: mx.array, *settings: Any) -> list[mx.array]:
            pairs = zip(settings, PENALTY_SETTINGS.values(), strict=True)
            arrays = [a if isinstance(a, mx.array) else mx.array(a, kind) for a, kind in pairs]
            return self.engine.penalize([logits, history, *arrays], stream)

        return run if mx.issubdtype(dtype, mx.floating) else None

    def _bare(self, request: Request, shape: Shape, dtype: mx.Dtype, stream: Stream) -> Function:
        """The extension has a method for each kind of request, which reads its fields by name."""
        if isinstance(request, Routing) and request.bias_per_row:
            return routing_in_steps(self._bare, request, stream)
        function: Function = getattr(self.engine, type(request).__name__)(
            request, FORMATS[dtype], stream
        )
        return function


@cache
def cpu_backend() -> CpuBackend | None:
    """The backend for this machine's processor, or None without a usable extension."""
    if find_spec(_BUILT_FOR) is None:
        return None
    built_for = import_module(_BUILT_FOR).MLX_VERSION
    running = mlx_version()
    # With another release it would import and pass simple calls, and then deadlock.
    if built_for != running:
        warnings.warn(
            f"[mlx_argred] The CPU extension was built for MLX {built_for} but MLX {running} is "
            "running, so CPU streams use slower stock ops. Either run\n"
            f"  pip install '{_mlx_requirement()}=={built_for}'\n"
            "or rebuild in mlx-argred's source tree:\n"
            "  pip install scikit-build-core 'nanobind==3.1.*'\n"
            "  MLX_ARGRED_NATIVE=require pip install --no-build-isolation --no-deps "
            "--force-reinstall .",
            RuntimeWarning,
            stacklevel=1,
        )
        return None
    from ._native import Engine, isas

    return CpuBackend(Engine(os.environ.get("MLX_ARGRED_ISA") or isas()[0], _threads()))


def _mlx_requirement() -> str:
    """On Linux, MLX's library is a package of its own, which only an extra keeps in step."""
    from importlib.metadata import distributions  # slow to import, and seldom needed

    installed = {distribution.name for distribution in distributions()}
    extras = {"mlx-cpu": "[cpu]", "mlx-cuda-12": "[cuda12]", "mlx-cuda-13": "[cuda13]"}
    return "mlx" + next((extra for name, extra in extras.items() if name in installed), "")


def _threads() -> int:
    setting = os.environ.get("MLX_ARGRED_THREADS")
    if not setting:
        return usable_cores()
    if not setting.isdecimal() or not 1 <= int(setting) <= 1024:
        raise ValueError(
            f"[mlx_argred] MLX_ARGRED_THREADS must be an integer from 1 to 1024 but is {setting!r}."
        )
    return int(setting)
