"""What the checker raises, and how a message points into a kernel's source."""

import re

# The name under which the compiler and the debug information know a kernel's source.
SOURCE_NAME = "kernel.metal"


class Rejected(Exception):
    """The source does not compile as Metal."""


class Fault(Exception):
    """The kernel did something undefined when it ran."""


def with_source_lines(report: str, source: str) -> str:
    """`report`, with the source's text under each line that names a place in it."""
    source_lines = source.split("\n")
    quoted = []
    for line in report.splitlines():
        quoted.append(line)
        if place := re.search(rf"{SOURCE_NAME}:([1-9]\d*)", line):
            quoted.append("    " + source_lines[int(place[1]) - 1].strip())
    return "\n".join(quoted)
