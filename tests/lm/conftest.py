"""Tiny models with random weights, and mlx-lm patched for one test."""

import mlx.core as mx
import pytest

from benchmarks.models import SMALL, random_model
from mlx_argred import lm


@pytest.fixture(scope="session")
def tiny_config():
    return SMALL | {"vocab_size": 300}


@pytest.fixture(scope="session")
def tiny(tiny_config):
    """Its own embedding would make it repeat its input."""
    return random_model(tiny_config | {"tie_word_embeddings": False}, mx.float32)


@pytest.fixture(autouse=True)
def unpatched_afterwards():
    yield
    lm.unpatch()
