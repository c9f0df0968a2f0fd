"""examples/search.py, run as a user runs it: alone, and as two ranks on loopback."""

import socket
import subprocess
import sys
from pathlib import Path

import mlx.core as mx
import numpy as np
import pytest

SEARCH = str(Path(__file__).parents[2] / "examples/search.py")


def search(*args, launcher=(sys.executable,)):
    command = [*launcher, SEARCH, *map(str, args)]
    return subprocess.run(
        command, capture_output=True, text=True, timeout=120, stdin=subprocess.PIPE
    )


def two_ranks():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = str(probe.getsockname()[1])
    launch = str(Path(sys.executable).with_name("mlx.launch"))
    return (
        launch,
        "--backend",
        "ring",
        "--hosts",
        "127.0.0.1",
        "-n",
        "2",
        "--starting-port",
        port,
        "--",
        sys.executable,
    )


def saved(folder, rows):
    """Row 1 is zero, and the last row ties with the first."""
    vectors = np.random.default_rng(0).standard_normal((rows, 16)).astype(np.float32)
    vectors[1], vectors[-1] = 0, 2.0**100 * vectors[0]
    np.save(folder / "vectors.npy", vectors)
    return folder / "vectors.npy", vectors.astype(np.float64)


def neighbours(line):
    return [int(pair.split()[0]) for pair in line.partition(": ")[2].split(", ")]


def nearest(vectors, query, k):
    rows = np.flatnonzero(vectors.any(1))
    cosines = (vectors[rows] * vectors[query]).sum(1) / np.linalg.norm(vectors[rows], axis=1)
    return rows[np.argsort(-cosines, kind="stable")][:k].tolist()


@pytest.mark.parametrize("block", [7, 10000])
def test_any_block_gives_the_exact_neighbours(tmp_path, block):
    path, vectors = saved(tmp_path, 500)
    lines = search("--vectors", path, "--block", block, "-k", 20, 5, 40, 1).stdout.splitlines()
    assert list(map(neighbours, lines[:2])) == [nearest(vectors, row, 20) for row in (5, 40)]
    assert "no neighbours" in lines[2]


@pytest.mark.skipif(mx.default_device() == mx.gpu, reason="the ranks would share one GPU")
@pytest.mark.parametrize(("rows", "k"), [(301, 10), (9, 8), (9, 50)])
def test_two_ranks_find_what_one_does(tmp_path, rows, k):
    path, vectors = saved(tmp_path, rows)
    arguments = "--vectors", path, "--block", 64, "-k", k, 3, 1
    one, two = search(*arguments), search(*arguments, launcher=two_ranks())
    assert two.stdout.splitlines() == one.stdout.splitlines(), two.stderr
    assert neighbours(two.stdout.splitlines()[0]) == nearest(vectors, 3, k)


@pytest.mark.model
def test_a_word_is_near_its_relatives(model):
    output = search("king", "-k", 6).stdout
    assert output.startswith("king: ' king' 1.0000")
    assert "' King'" in output


@pytest.mark.parametrize(
    ("arguments", "named"), [(["9"], "from 0 to 8"), (["0", "-k", "0"], "at least 1")]
)
def test_bad_input_is_named(tmp_path, arguments, named):
    result = search("--vectors", saved(tmp_path, 9)[0], *arguments)
    assert result.returncode == 2 and named in result.stderr
