"""mlx-lm on this package."""

from .sampler import make_sampler

__all__ = ["make_sampler"]
