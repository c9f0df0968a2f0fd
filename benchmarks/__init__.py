"""Times mlx_argred beside its peers. Run `python -m benchmarks --help`."""
