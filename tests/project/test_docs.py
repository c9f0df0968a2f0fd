"""The code in the README and under docs/ runs. A block marked `py` needs a model."""

import doctest
import re
from pathlib import Path

import mlx.core as mx
import pytest

import metal_checker
import mlx_argred
from mlx_argred import simdgroup
from targets import HAS_GPU, checker_kernels

ROOT = Path(__file__).parents[2]
BLOCKS = [
    pytest.param(code, id=f"{page.stem}-{number}", marks=[pytest.mark.model] * (language == "py"))
    for page in [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
    for number, (language, code) in enumerate(
        re.findall(r"^```(py|python)\n(.*?)^```", page.read_text("utf-8"), re.M | re.S)
    )
]


@pytest.mark.parametrize("code", BLOCKS)
def test_the_code_runs_and_its_assertions_hold(code, monkeypatch, capsys):
    if "kernel_header" in code and not HAS_GPU:
        if not metal_checker.AVAILABLE:
            pytest.skip("needs a GPU or the Metal checker")
        monkeypatch.setattr(simdgroup, "this_gpu", lambda: (checker_kernels(), None))
        monkeypatch.setattr(mx.fast, "metal_kernel", metal_checker.metal_kernel)
    mx.random.seed(0)
    exec(code, {})
    assert "assert " in code or capsys.readouterr().out.strip()


@pytest.mark.parametrize("name", mlx_argred.__all__)
def test_the_example_in_a_docstring_holds(name):
    public = getattr(mlx_argred, name)
    names = {"mx": mx, "mlx_argred": mlx_argred}
    example = doctest.DocTestParser().get_doctest(public.__doc__, names, name, None, 0)
    assert doctest.DocTestRunner().run(example).failed == 0
