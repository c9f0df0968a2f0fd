"""How the CPU extension is loaded and set up, and how it lives with its process."""

import os
import re
import subprocess
import sys
from textwrap import dedent

import pytest

from mlx_argred._backends.cpu import cpu_backend
from mlx_argred._backends.cpu.cores import cgroup_quotas

needs_extension = pytest.mark.skipif(cpu_backend() is None, reason="needs the CPU extension")
needs_linux = pytest.mark.skipif(sys.platform != "linux", reason="needs Linux")

PRELUDE = """
import os, sys
import mlx.core as mx
import mlx_argred
from mlx_argred._backends.cpu import cpu_backend
mx.set_default_device(mx.cpu)
"""


def run(code, **settings):
    inherited = {name: text for name, text in os.environ.items() if "MLX_ARGRED" not in name}
    return subprocess.run(
        [sys.executable, "-W", "always::RuntimeWarning", "-c", PRELUDE + dedent(code)],
        env=inherited | settings,
        capture_output=True,
        text=True,
        timeout=120,
    )


def output_of(code, **settings):
    done = run(code, **settings)
    assert (done.returncode, done.stderr) == (0, "")
    return done.stdout.split()


@pytest.mark.skipif(os.environ.get("CI") != "true", reason="optional outside CI")
def test_ci_runs_on_the_extension():
    assert cpu_backend() is not None


def test_without_the_extension_stock_ops_answer_in_silence():
    code = """
    sys.modules["mlx_argred._backends.cpu._built_for"] = None
    print(mlx_argred.backend(), mlx_argred.argmax(mx.array([1, 3, 2])).item())
    """
    assert output_of(code) == ["stock", "1"]


@needs_extension
def test_an_extension_for_another_mlx_is_never_imported_and_warns_once():
    done = run("""
    mx.__version__ = "0.99.0"
    for _ in range(2):
        print(mlx_argred.argmax(mx.array([1, 3, 2])).item())
    print(mlx_argred.backend(), "mlx_argred._backends.cpu._native" in sys.modules)
    """)
    assert done.stdout.split() == ["1", "1", "stock", "False"]
    assert done.stderr.count("MLX 0.99.0 is running") == 1
    assert re.search(r"pip install 'mlx\[(cpu|cuda1.)\]==", done.stderr) or sys.platform != "linux"
    assert "pip install --no-build-isolation" in done.stderr


@needs_extension
def test_the_environment_picks_the_width_and_the_threads():
    from mlx_argred._backends.cpu._native import isas

    code = "print(cpu_backend().engine.isa, cpu_backend().engine.threads)"
    assert output_of(code)[0] == isas()[0]
    assert output_of(code, MLX_ARGRED_ISA=isas()[-1], MLX_ARGRED_THREADS="5") == [isas()[-1], "5"]


@needs_extension
@pytest.mark.parametrize(
    ("name", "value"),
    [("MLX_ARGRED_ISA", "mmx"), ("MLX_ARGRED_THREADS", "0"), ("MLX_ARGRED_THREADS", "all")],
)
def test_a_bad_setting_is_named(name, value):
    error = run("mlx_argred.backend()", **{name: value}).stderr.splitlines()[-1]
    assert error.startswith("ValueError: [mlx_argred]")
    assert repr(value) in error


@needs_extension
@needs_linux
def test_threads_follow_the_affinity_mask():
    code = """
    os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])
    print(cpu_backend().engine.threads)
    """
    assert output_of(code) == ["1"]


@pytest.mark.parametrize(
    ("membership", "files", "quotas"),
    [
        ("0::/", {"cpu.max": "max 100000"}, []),
        ("0::/a/b", {"a/b/cpu.max": "800000 100000", "a/cpu.max": "150000 100000"}, [8, 2]),
        ("3:cpu,cpuacct:/a", {"cpu/cpu.cfs_quota_us": "-1", "cpu/cpu.cfs_period_us": "10"}, []),
        ("4:pids:/\n3:cpu:/a", {"cpu/cpu.cfs_quota_us": "30", "cpu/cpu.cfs_period_us": "10"}, [3]),
    ],
)
def test_quotas_of_both_cgroup_versions_are_read(tmp_path, membership, files, quotas):
    for name, text in {"membership": membership, **files}.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(f"{text}\n")
    assert list(cgroup_quotas(tmp_path / "membership", tmp_path)) == quotas


@needs_extension
def test_the_interpreter_exits_with_work_in_flight():
    code = """
    a = mx.arange(1 << 22)
    mx.async_eval([mlx_argred.argmax(a) for _ in range(8)])
    print("queued")
    """
    assert output_of(code, MLX_ARGRED_THREADS="4") == ["queued"]


@needs_extension
@needs_linux
def test_a_forked_child_starts_helpers_of_its_own():
    code = """
    import warnings
    warnings.simplefilter("ignore", DeprecationWarning)
    a = mx.arange(1 << 22)
    print(mlx_argred.argmax(a).item(), flush=True)
    if os.fork() == 0:
        # The threads of MLX's old streams are gone too.
        with mx.stream(mx.new_stream(mx.cpu)):
            mx.eval(a + 1)
            before = len(os.listdir("/proc/self/task"))
            index = mlx_argred.argmax(a).item()
            print(index, len(os.listdir("/proc/self/task")) - before, flush=True)
        os._exit(0)
    os.wait()
    """
    assert output_of(code, MLX_ARGRED_THREADS="4") == ["4194303", "4194303", "3"]
