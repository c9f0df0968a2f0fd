"""The package's command line."""

import argparse

from ._check import check
from ._check.targets import local_targets


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m mlx_argred")
    commands = parser.add_subparsers(dest="command", required=True)
    commands.add_parser("check", help="compare this machine's kernels with stock MLX ops")
    parser.parse_args()
    return check(local_targets())


if __name__ == "__main__":
    raise SystemExit(main())
