"""The files in `metal/`: their text, joined into a kernel's source, and what they declare."""

import posixpath
import re
from collections.abc import Callable, Sequence
from functools import cache
from importlib.resources import files
from struct import Struct

FOLDER = files("mlx_argred") / "metal"

# Headers move in front of the kernel. A fragment stays where it is included.
_HEADER = re.compile(r'^#include "(.+\.h)"\n', re.MULTILINE)
_FRAGMENT = re.compile(r'^#include "(.+\.inc)"\n', re.MULTILINE)


def headers_of(name: str) -> list[str]:
    return _HEADER.findall(_read(name))


def header(names: Sequence[str], seen: set[str] | None = None) -> str:
    """The files, each once and after those it includes."""
    text, seen = "", seen or set()
    for name in names:
        if name not in seen:
            seen.add(name)
            text += header(headers_of(name), seen) + _HEADER.sub("", _read(name))
    return text


def body(name: str) -> str:
    return _FRAGMENT.sub(lambda fragment: body(fragment[1]), _HEADER.sub("", _read(name)))


def constant(file: str, name: str) -> int:
    """The number that `file` defines as ARGRED_`name`."""
    (digits,) = re.findall(rf"^#define ARGRED_{name} (\d+)u?$", _read(file), re.MULTILINE)
    return int(digits)


def settings_of(file: str) -> Callable[..., tuple[int, ...]]:
    """The struct in `file`, as a function from its fields by name to their values in its order.

    A field that is left out is 0. All are int64_t, or all uint32_t, of which a carrier has room for
    twice as many.
    """
    types, names = zip(
        *re.findall(r"^(int64_t|uint32_t) (\w+);$", _read(file), re.MULTILINE), strict=True
    )
    zeros = dict.fromkeys(names, 0)
    narrow, wide = Struct(f"{len(names)}I0q"), Struct(f"{(len(names) + 1) // 2}q")

    def settings(**fields: int) -> tuple[int, ...]:
        values = zeros | fields
        if len(values) > len(zeros):
            raise TypeError(f"{file} has no field {', '.join(values.keys() - zeros.keys())}.")
        if types[0] == "uint32_t":
            return wide.unpack(narrow.pack(*values.values()))
        return tuple(values.values())

    return settings


@cache
def _read(name: str) -> str:
    """A file without comments or indentation, and with its includes named from FOLDER."""

    def from_root(include: re.Match[str]) -> str:
        return f'#include "{posixpath.normpath(posixpath.join(name, "..", include[1]))}"'

    text = (FOLDER / name).read_text(encoding="utf-8").replace("#pragma once", "")
    text = re.sub(r'#include "(.+)"', from_root, text)
    lines = (" ".join(line.partition("//")[0].split()) for line in text.splitlines())
    return "".join(f"{line}\n" for line in lines if line)
