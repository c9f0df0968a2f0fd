"""Rewrites the few Metal forms that macros cannot turn into C++ for OpenCL.

Every rewrite keeps the line numbers, so that messages can quote the original.
"""

import re

from .errors import Rejected

MAX_BUFFERS = 31

LIBRARY_INCLUDE = re.compile(
    r"#include <metal_(stdlib|atomic|common|integer|limits|logging|math|simdgroup)>"
)
CONSTANT_POINTEE = re.compile(r"\b(__)?constant\b(?=[\w\s:<>,]*[*&])")
VECTOR_CONSTRUCTOR = re.compile(
    r"\b((?:metal::)?vec<[^<>()]+>|(?:u?(?:char|short|int|long)|half|b?float)[234])\((?![)&])"
)
KERNEL = re.compile(r"\[\[kernel\]\] void (?P<name>custom_kernel_\w+)\((?P<parameters>[^{]*)\) \{")
PARAMETER = re.compile(r"(?P<type>\w[^,\n]*) \w+ \[\[(?P<attribute>\w+)(?:\((?P<slot>\d+)\))?\]\]")
INSTANTIATION = re.compile(r"template \[\[host_name.*\[\[kernel\]\] decltype\((?P<callee>.*)\) .*;")
THREADGROUP_VARIABLE = re.compile(
    r"(?:alignas\((?P<alignment>[^;]+?)\)\s*)?\b__local\s+"
    r"(?P<type>[\w:\s]+?(?:<[^;=]*>[\w:]*)?)\s+(?P<name>\w+)(?P<extents>(?:\[[^;]+\])?)\s*;"
)


def drop_library_includes(text: str) -> str:
    """The stand-in for all of these headers is already in front of the text."""
    return LIBRARY_INCLUDE.sub("", text)


def respell(text: str) -> str:
    """The rewrites that apply to any Metal code."""
    # OpenCL cannot copy a struct out of its own constant space, so `constant` pointers point into
    # a read-only part of its global space. The lint refuses conversions between the two.
    text = CONSTANT_POINTEE.sub("const __attribute__((opencl_global_host))", text)
    return VECTOR_CONSTRUCTOR.sub(r"__make_vector<\1>(", text)


def translate(preprocessed: str) -> str:
    """A preprocessed kernel as an ordinary function, and a `checker_entry` that calls it."""
    text = respell(preprocessed)
    kernel = KERNEL.search(text)
    instantiation = INSTANTIATION.search(text)
    callee = instantiation["callee"] if instantiation else kernel["name"]
    arguments = ", ".join(map(_argument, PARAMETER.finditer(kernel["parameters"])))

    header = text[: kernel.start()]
    signature = re.sub(r"\[\[.*?\]\]", "", kernel[0])
    body = THREADGROUP_VARIABLE.sub(_allocate, INSTANTIATION.sub("", text[kernel.end() :]))
    entry = (
        '#line 1 "entry"\n'
        'extern "C" __attribute__((no_sanitize("kernel-address")))\n'
        "void checker_entry(const ulong* buffers, const CheckerIds* ids) {\n"
        f"  {callee}({arguments});\n"
        "}\n"
    )
    return f"{header}{signature}{body}\n{entry}"


def _argument(parameter: re.Match) -> str:
    """The expression in `checker_entry` for one of the kernel's parameters."""
    type_, attribute, slot = parameter.group("type", "attribute", "slot")
    if attribute != "buffer":
        field = f"ids->{attribute}"
        return f"uint3{{{field}[0], {field}[1], {field}[2]}}" if type_ == "uint3" else field
    if int(slot) >= MAX_BUFFERS:
        raise Rejected(f"a kernel takes at most {MAX_BUFFERS} buffers")
    pointer = f"({type_[:-1]}*)buffers[{slot}]"
    return f"*{pointer}" if type_.endswith("&") else pointer


def _allocate(variable: re.Match) -> str:
    """A threadgroup variable as a reference to memory that the runtime owns and watches."""
    name, alias = variable["name"], f"__type_of_{variable['name']}"
    alignment = variable["alignment"] or f"alignof({alias})"
    address = f"checker_threadgroup_variable({variable.start()}, sizeof({alias}), {alignment})"
    declaration = (
        f"typedef {variable['type']} {alias}{variable['extents']}; "
        f"__local {alias}& {name} = *(__local {alias}*){address};"
    )
    return declaration.replace("\n", " ") + "\n" * variable[0].count("\n")
