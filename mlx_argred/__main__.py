"""The command line: `mlx-argred`, or `python -m mlx_argred`."""

import argparse
import sys
from importlib.util import find_spec

from . import __version__, lm
from ._check import check
from ._check.targets import local_targets
from ._check.timing import report_speed

_MLX_LM_COMMANDS = {
    "generate": "generate text from a prompt",
    "chat": "chat with a model in the terminal",
    "server": "serve a model over HTTP, with OpenAI's API",
}


def main() -> int:
    parser = argparse.ArgumentParser(prog="mlx-argred")
    parser.add_argument("--version", action="version", version=f"mlx-argred {__version__}")
    commands = parser.add_subparsers(dest="command", required=True)
    for name, summary in _MLX_LM_COMMANDS.items():
        commands.add_parser(name, help=f"{summary}: mlx-lm's command and options, patched")
    commands.add_parser("check", help="compare this machine's kernels with stock MLX ops")
    if sys.argv[1:] and sys.argv[1] in _MLX_LM_COMMANDS:
        return run_mlx_lm(sys.argv[1], sys.argv[2:])
    parser.parse_args()
    return check(local_targets()) or report_speed()


def run_mlx_lm(command: str, options: list[str]) -> int:
    if find_spec("mlx_lm") is None:
        sys.exit(
            f"mlx-argred {command} needs mlx-lm, which the lm extra brings. "
            "In mlx-argred's source tree, run: pip install '.[lm]'"
        )
    from .lm.internals import command_named

    lm.patch()
    sys.argv = [f"mlx-argred {command}", *options]
    command_named(command)()
    return 0


if __name__ == "__main__":
    raise SystemExit(main())
