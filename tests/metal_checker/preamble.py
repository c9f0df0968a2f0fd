"""The text in front of every kernel: the stand-in for Metal's library, then MLX's `utils.h`."""

import importlib.metadata
import re
from pathlib import Path

from .toolchain import PACKAGE
from .translate import drop_library_includes, respell

STAND_IN = (
    "runtime/interface.h",
    "stdlib/types.h",
    "stdlib/math.h",
    "stdlib/simdgroup.h",
    "stdlib/atomic.h",
)


def mlx_header(name: str) -> Path:
    """One of MLX's Metal headers, which its Linux wheels ship too."""
    path = f"mlx/include/mlx/backend/metal/kernels/{name}"
    return Path(importlib.metadata.distribution("mlx").locate_file(path))


def preamble() -> str:
    stand_in = "".join((PACKAGE / name).read_text() for name in STAND_IN)
    utils = drop_library_includes(_with_includes("utils.h", set()))

    # clang builds `return {a, b}` in the generic space, where a `thread` constructor is not viable.
    utils = utils.replace("complex_t(T real, T imag) thread", "complex_t(T real, T imag)")

    # MLX's bfloat functions call Apple's builtins. Those that the stand-in lacks fail at link time.
    builtins = "".join(
        f"template <typename T, typename... Rest> T {name}(T, Rest...);\n"
        for name in sorted(set(re.findall(r"__metal_\w+", utils)))
    )
    return (stand_in + builtins + respell(utils)).replace("#pragma once", "")


def _with_includes(name: str, seen: set[str]) -> str:
    if name in seen:
        return ""
    seen.add(name)
    return re.sub(
        r'#include "mlx/backend/metal/kernels/(.+)"',
        lambda include: _with_includes(include[1], seen),
        mlx_header(name).read_text(encoding="utf-8"),
    )
