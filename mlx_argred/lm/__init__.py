"""mlx-lm on this package. Importing this changes nothing in mlx-lm, and does not need it."""

from .models import patch_model
from .patching import patch, unpatch
from .sampler import make_sampler

__all__ = ["make_sampler", "patch", "patch_model", "unpatch"]
