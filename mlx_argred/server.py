"""`python -m mlx_argred.server` is `mlx-argred server`."""

import sys

from .__main__ import run_mlx_lm

if __name__ == "__main__":
    raise SystemExit(run_mlx_lm("server", sys.argv[1:]))
