"""Metal's rules that C++ for OpenCL lacks, read from clang's dump of the syntax tree."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field

from .errors import SOURCE_NAME

FORBIDDEN = {
    "CompoundLiteralExpr": "a compound or OpenCL vector literal",
    "CXXDeleteExpr": "delete",
    "CXXNewExpr": "new",
    "CXXNoexceptExpr": "the noexcept operator",
    "GCCAsmStmt": "asm",
    "GotoStmt": "goto",
    # The dump names a base class by its access.
    **dict.fromkeys(("public", "protected", "private", "virtual"), "a derived class"),
}
SPELLS_A_TYPE = re.compile(r"(Var|Field|Typedef|TypeAlias|Function)Decl|(CStyle|CXX\w+)CastExpr")
MEMBER_FUNCTIONS = ("CXXMethodDecl", "CXXConstructorDecl", "CXXConversionDecl")
ADDRESS_SPACE = re.compile(r"__(global|local|constant|private)")
ROW = re.compile(r"([ |`-]*)(\w*)(.*)")
LOCATION = re.compile(r"(?<![\w.])([\w.]+)(?::(\d+))?:\d+")


@dataclass
class Node:
    kind: str
    text: str
    file: str
    line: int
    children: list["Node"] = field(default_factory=list)

    @property
    def type(self) -> str:
        pieces = self.text.split("'", 2)
        return pieces[1] if len(pieces) == 3 else ""

    @property
    def is_static(self) -> bool:
        return "static" in self.text.rpartition("'")[2].split()


def lint(tree_dump: str, warnings: str, version: int) -> list[str]:
    """One message for each broken rule, in the form of a compiler's."""
    problems = [
        f"{SOURCE_NAME}:{node.line}: error: {problem}"
        for node in _written_nodes(_parse(tree_dump))
        if node.file == SOURCE_NAME
        for rule in (_language, _address_spaces, _arithmetic)
        for problem in rule(node, version)
    ]
    if version < 400:
        # Metal 3 is C++14, though MLX's own kernels rely on these two extensions.
        problems += [
            line
            for line in warnings.splitlines()
            if line.startswith(SOURCE_NAME)
            and "before C++17" in line
            and not re.search("constexpr if|static_assert", line)
        ]
    return list(dict.fromkeys(problems))


def _language(node: Node, version: int) -> Iterator[str]:
    if node.kind in FORBIDDEN:
        yield f"Metal does not allow {FORBIDDEN[node.kind]}"
    if node.kind == "LambdaExpr" and version < 320:
        yield "a lambda needs Metal 3.2"
    if "long long" in node.type:
        yield "Metal has no long long"
    if node.kind == "DeclStmt" and any(variable.is_static for variable in node.children):
        yield "a static variable must be at program scope"


def _address_spaces(node: Node, version: int) -> Iterator[str]:
    # OpenCL puts an unqualified pointee in the generic space, unless its type is dependent.
    generic = "__generic" in node.type
    pointee = node.kind == "ParmVarDecl" and re.match(
        r"([^*&]*)[*&]", re.sub(r"<.*>", "", node.type)
    )
    unqualified = pointee and not ADDRESS_SPACE.search(pointee[1])
    if unqualified or (generic and SPELLS_A_TYPE.fullmatch(node.kind)):
        yield "a pointer or reference needs an address space"
    if generic and node.kind in MEMBER_FUNCTIONS and not node.is_static:
        yield "a member function needs an address space, as the default changes in Metal 4.1"
    if "<AddressSpaceConversion>" in node.text and not generic:
        yield "a pointer or reference cannot change its address space"


def _arithmetic(node: Node, version: int) -> Iterator[str]:
    # This is also what stops simd_max(ulong) from picking MLX's bfloat overload.
    if (
        node.kind == "ImplicitCastExpr"
        and re.search(r"__bf16'.*<(FloatingCast|IntegralToFloating)>$", node.text)
        and node.children[0].kind != "IntegerLiteral"
    ):
        yield "Metal has no implicit conversion to bfloat"
    if node.kind == "ExtVectorElementExpr" and not re.search(r" ([xyzw]+|[rgba]+)$", node.text):
        yield "Metal names vector components xyzw or rgba"
    if node.kind == "BinaryOperator" and re.search(r"vector_type.*'([<>]|[<>=!]=)'$", node.text):
        yield "the checker cannot compare vectors, which gives integers in OpenCL and bool in Metal"


def _parse(tree_dump: str) -> Node:
    root = Node("", "", "", 0)
    ancestors = [root]
    file, line = "", 0
    for row in tree_dump.splitlines():
        indent, kind, text = ROW.match(row).groups()
        # A location leaves out the file or line that it shares with the one printed before it.
        places = []
        for name, number in LOCATION.findall(text.partition("'")[0]):
            if number:
                file, line = file if name == "line" else name, int(number)
            places.append((file, line))
        node = Node(kind, text, *(places[0] if places else (file, line)))
        del ancestors[len(indent) // 2 + 1 :]
        ancestors[-1].children.append(node)
        ancestors.append(node)
    return root


def _written_nodes(node: Node) -> Iterator[Node]:
    """The tree without what the compiler made up: implicit members, and the classes of lambdas."""
    for child in node.children:
        if not (child.kind.endswith("Decl") and " implicit " in child.text):
            yield child
            yield from _written_nodes(child)
