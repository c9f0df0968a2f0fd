"""The package's one cache of prepared calls.

Each thread has its own, because a prepared function may hold lazy arrays, and MLX evaluates those
only in the thread that made them.
"""

import threading
from collections.abc import Callable
from functools import lru_cache
from typing import Any

# Bounded, because a length that grows with every token never repeats.
CACHED_CALLS = 256


class _Cache(threading.local):
    def __init__(self) -> None:
        # `get(make, *arguments)` is `make(*arguments)`. It tells 1 from 1.0, but not in a tuple.
        self.get: Callable[..., Any] = lru_cache(CACHED_CALLS, typed=True)(
            lambda make, *arguments: make(*arguments)
        )


cache = _Cache()
