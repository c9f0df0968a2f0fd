"""`python -m mlx_argred.server` is mlx-lm's server, with its options, and with our sampler."""

from mlx_lm import server

from .lm import make_sampler


def main() -> None:
    server.make_sampler = make_sampler
    server.main()


if __name__ == "__main__":
    main()
