"""Makes a kernel call runtime/hooks.h wherever it could go wrong."""

import re

# For the front end, which writes LLVM IR.
SANITIZERS = (
    "-fsanitize=kernel-address,alignment,array-bounds,float-cast-overflow",
    "-fsanitize=integer-divide-by-zero,signed-integer-overflow",
    "-fstrict-flex-arrays=3",
    "-ftrivial-auto-var-init=pattern",
)
# For the back end. The address sanitizer serves only to put a call before each load, store and
# copy, except those that it can prove to be within a thread's own variable.
ACCESS_HOOKS = (
    "-fsanitize=kernel-address",
    "-mllvm=-asan-instrumentation-with-call-threshold=0",
    "-mllvm=-asan-kernel-mem-intrinsic-prefix",
    "-mllvm=-asan-opt-same-temp=0",
    "-mllvm=-asan-opt-stack=1",
    "-mllvm=-asan-stack=0",
    "-mllvm=-asan-globals=0",
)

# The mask that OpenCL puts on a shift count.
SHIFT_MASK = re.compile(r"(%sh[lr]\.mask\d* =) and (i32|i64) (\S+), (\d+)")
# Metal leaves it undefined for negative operands.
SIGNED_REMAINDER = re.compile(r"(%\S+ =) srem (i32|i64) (\S+), ([^\s,]+)")
STRUCT_COPY = re.compile(r"call void @llvm\.memcpy.*(?P<location>, !dbg !\d+)")
FUNCTION = re.compile(r"^define .*?^\}", re.MULTILINE | re.DOTALL)


def add_checks(ir: str) -> str:
    """The IR with the checks that no sanitizer makes."""
    for name, operation in (("shift_count", SHIFT_MASK), ("remainder", SIGNED_REMAINDER)):
        ir = operation.sub(rf"\1 call \2 @checker_{name}_\2(\2 \3, \2 \4)", ir)
        ir += "".join(f"declare {t} @checker_{name}_{t}({t}, {t})\n" for t in ("i32", "i64"))
    ir = FUNCTION.sub(lambda function: _check_copy_alignment(function[0]), ir)
    return ir + "declare void @checker_alignment(ptr, i64)\n"


def _check_copy_alignment(function: str) -> str:
    variables = set(re.findall(r"(%\S+) = alloca ", function))

    def checked(copy: re.Match) -> str:
        checks = [
            f"call void @checker_alignment(ptr {pointer}, i64 {alignment}){copy['location']}"
            for alignment, pointer in re.findall(r"ptr align (\d+) (%[\w.]+)", copy[0])
            if pointer not in variables
        ]
        return "\n".join([*checks, copy[0]])

    return STRUCT_COPY.sub(checked, function)
