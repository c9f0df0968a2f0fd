"""What the sdist and the wheel hold."""

import os
import subprocess
import sys
import tarfile
import zipfile
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]


def build(kind, source, folder):
    """An sdist or a wheel. It leaves the extension out, which takes too long to compile here."""
    code = f"from scikit_build_core import build; build.build_{kind}({str(folder)!r})"
    settings = os.environ | {"MLX_ARGRED_NATIVE": "off"}
    subprocess.run([sys.executable, "-c", code], cwd=source, env=settings, check=True)
    (archive,) = folder.iterdir()
    return archive


def files_under(folder):
    return {path.relative_to(folder): path.read_bytes() for path in folder.rglob("*.*")}


@pytest.fixture(scope="module")
def unpacked_sdist(tmp_path_factory):
    folder = tmp_path_factory.mktemp("unpacked")
    with tarfile.open(build("sdist", ROOT, tmp_path_factory.mktemp("sdist"))) as sdist:
        sdist.extractall(folder, filter="data")
    (source,) = folder.iterdir()
    return source


def test_the_sdist_has_the_extensions_sources(unpacked_sdist):
    assert (unpacked_sdist / "CMakeLists.txt").is_file()
    for folder in ("cpu", "metal"):
        assert files_under(unpacked_sdist / folder) == files_under(ROOT / folder)


@pytest.mark.parametrize("origin", ["clone", "sdist"])
def test_a_wheel_has_the_kernel_files(origin, unpacked_sdist, tmp_path):
    wheel = build("wheel", ROOT if origin == "clone" else unpacked_sdist, tmp_path / "wheel")
    assert wheel.name.endswith("-py3-none-any.whl")
    with zipfile.ZipFile(wheel) as archive:
        archive.extractall(tmp_path)
    assert files_under(tmp_path / "mlx_argred" / "metal") == files_under(ROOT / "metal")
