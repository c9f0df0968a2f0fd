"""Compiles a kernel's source to an instrumented shared library."""

import functools
import hashlib
import re
from pathlib import Path

from .errors import SOURCE_NAME, Rejected, with_source_lines
from .instrument import ACCESS_HOOKS, SANITIZERS, add_checks
from .lint import lint
from .preamble import preamble
from .toolchain import ToolError, cached, clang, run, runtime
from .translate import drop_library_includes, translate

VERSIONS = (310, 320, 400, 410)

LANGUAGE = (
    *("-x", "clcpp", "-cl-std=clc++2021", "-cl-no-stdinc", "-nostdinc"),
    *("-Xclang", "-cl-ext=-all,+cl_khr_fp16,+__opencl_c_generic_address_space,+__opencl_c_int64"),
    *("-Werror=return-type", "-Werror=unknown-attributes", "-Werror=c++20-extensions"),
    "-Werror=deprecated-declarations",
    *("-Wno-duplicate-decl-specifier", "-fno-caret-diagnostics", "-ferror-limit=5"),
)
# Unoptimised, so that every access and call in the source happens, and has a line and a frame.
CODE = ("-O0", "-gline-tables-only", "-gdwarf-4", "-fPIC", "-mf16c", "-ffp-contract=off")
LINK = ("-shared", "-nostartfiles", "-Wl,-z,defs,-z,now,-Bsymbolic")

NOISE = re.compile(r"before C\+\+17|^In file included|note: expanded from")
METAL_SPELLINGS = {
    "__global_host": "constant",
    "__constant": "constant",
    "__global": "device",
    "__local": "threadgroup",
    "__private": "thread",
}


@functools.cache
def build(source: str, version: int) -> Path:
    """The library for `source`. Raises `Rejected` if it is not Metal of that version."""
    if version not in VERSIONS:
        raise ValueError(f"version must be one of {VERSIONS}, not {version}")
    name = f"{hashlib.sha256(source.encode()).hexdigest()[:24]}-{version}.so"
    return cached(name, lambda library: _compile(source, version, library))


def optimised_ir(source: str, version: int = 310) -> str:
    """The LLVM IR of `source` after -O2, without the checks."""
    flags = (*LANGUAGE, "-w", "-D__METAL__", f"-D__METAL_VERSION__={version}")
    text = _translated(source, version).partition('#line 1 "entry"')[0]
    return clang(
        *flags, "-include", _header(), "-O2", "-S", "-emit-llvm", "-o-", "-", stdin=text
    ).stdout


def _translated(source: str, version: int) -> str:
    # Macros can hide what `translate` looks for, so they are expanded first.
    text = f'#line 1 "{SOURCE_NAME}"\n{drop_library_includes(source)}'
    return translate(clang(*_flags(version), "-imacros", _header(), "-E", "-", stdin=text).stdout)


def _compile(source: str, version: int, library: Path) -> None:
    # Made first: a failure here is the checker's own, and must not pass for a rejection.
    precompiled, runtime_library = _precompiled_header(version), runtime()
    flags = (*_flags(version), "-include-pch", precompiled)
    object_file = library.with_suffix(".o")
    try:
        text = _translated(source, version)
        dump = ("-fsyntax-only", "-Wpre-c++17-compat", "-Xclang", "-ast-dump")
        tree = clang(*flags, *dump, "-", stdin=text)
        if problems := lint(tree.stdout, tree.stderr, version):
            raise _rejection(problems, source)

        emit = ("-S", "-emit-llvm", "-fno-discard-value-names", "-Xclang", "-disable-llvm-passes")
        ir = add_checks(clang(*flags, *emit, "-w", "-o", "-", "-", stdin=text).stdout)
        clang("-x", "ir", *CODE, *ACCESS_HOOKS, "-c", "-o", object_file, "-", stdin=ir)
        run("c++", *LINK, object_file, runtime_library, "-o", library)
    except ToolError as error:
        lines = [line for line in str(error).splitlines() if not NOISE.search(line)]
        raise _rejection(lines, source) from None


def _rejection(lines: list[str], source: str) -> Rejected:
    report = re.sub(r"__\w+", lambda word: METAL_SPELLINGS.get(word[0], word[0]), "\n".join(lines))
    return Rejected(with_source_lines(report, source))


def _flags(version: int) -> tuple[str, ...]:
    return (*LANGUAGE, *CODE, *SANITIZERS, "-D__METAL__", f"-D__METAL_VERSION__={version}")


def _header() -> Path:
    return cached("preamble.h", lambda path: path.write_text(preamble(), encoding="utf-8"))


def _precompiled_header(version: int) -> Path:
    """Besides saving time, this keeps the preamble out of the tree that the lint reads."""
    # Without a timestamp, since another process may replace the header with an identical one.
    emit = ("-w", "-c", "-Xclang", "-emit-pch", "-Xclang", "-fno-pch-timestamp")
    return cached(
        f"preamble-{version}.pch",
        lambda path: clang(*_flags(version), *emit, _header(), "-o", path),
    )
