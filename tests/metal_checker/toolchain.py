"""The compilers, and the disk cache of what they make."""

import functools
import hashlib
import importlib.metadata
import subprocess
import tempfile
from collections.abc import Callable
from pathlib import Path

PACKAGE = Path(__file__).parent


class ToolError(Exception):
    """A compiler or linker failed. The message is what it printed."""


def run(*command, stdin: str | None = None) -> subprocess.CompletedProcess:
    try:
        return subprocess.run(command, input=stdin, capture_output=True, text=True, check=True)
    except subprocess.CalledProcessError as error:
        raise ToolError(error.stderr) from None


def clang(*arguments, stdin: str | None = None) -> subprocess.CompletedProcess:
    """Runs the stock clang that is inside the ziglang package."""
    import ziglang  # Installed only where the checker can run.

    return run(Path(ziglang.__file__).with_name("zig"), "clang", *arguments, stdin=stdin)


@functools.cache
def _cache_directory() -> Path:
    """A directory named after all that goes into a build, other than the kernel itself."""
    digest = hashlib.sha256()
    for dependency in ("mlx", "ziglang"):
        digest.update(importlib.metadata.version(dependency).encode())
    for path in sorted(PACKAGE.rglob("*")):
        if path.suffix in (".py", ".h", ".cpp"):
            digest.update(path.read_bytes())
    directory = Path.home() / ".cache" / "mlx-argred" / "metal-checker" / digest.hexdigest()[:16]
    directory.mkdir(parents=True, exist_ok=True)
    return directory


def cached(name: str, make: Callable[[Path], object]) -> Path:
    """The cache's file called `name`, which `make(path)` writes if it is missing.

    The file appears by a rename, so processes that race to make it never see a part of one.
    """
    path = _cache_directory() / name
    if not path.exists():
        with tempfile.TemporaryDirectory(dir=path.parent) as scratch:
            draft = Path(scratch, name)
            make(draft)
            draft.replace(path)
    return path


@functools.cache
def runtime() -> Path:
    name = "libchecker.so"
    flags = ["-std=c++17", "-O2", "-shared", "-fPIC", "-fvisibility=hidden", "-fwrapv"]
    # Kernels find the loaded runtime by its soname. Call stacks are read from frame pointers.
    flags += [f"-Wl,-soname,{name}", "-fno-omit-frame-pointer"]
    source = PACKAGE / "runtime" / "runtime.cpp"
    return cached(name, lambda path: run("c++", *flags, source, "-ldl", "-o", path))
