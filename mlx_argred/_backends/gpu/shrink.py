"""Makes a Metal kernel's source short, since MLX copies and hashes all of it at every launch."""

import re
import string
from collections import Counter, defaultdict
from collections.abc import Collection, Iterator
from itertools import chain, product

_OWN_NAME = re.compile(r"\b(?:argred_|Argred|ARGRED_)\w+")
_DECLARED = re.compile(
    r"#define (\w+)|typedef .* (\w+);|struct (?:alignas\(.*\) )?(\w+) {"
    r"|ARGRED_FN [^(]*?(argred_\w+)\("
)
_WORD_OR_STRING = re.compile(r'\b[A-Za-z_]\w+|".*?"')
# A space is needed only between two words, or between two operators that could join into one.
_NEEDLESS_SPACE = re.compile(
    r"(?<!\w)(?<![-+*/&|<>=:]) | (?!\w)(?![-+*/&|<>=:])|\b (?!\w)|(?<!\w) \b"
)

# The words that are not ours to rename. The Metal checker refuses a kernel that needs one more.
_FOREIGN = re.compile(
    r"""_Pragma|alignas|auto|bool|break|const|continue|define|do|elif|else|endif|enum|false|float
    |for|if|int|operator|return|sizeof|static|static_assert|struct|template|true|typedef|typename
    |void|while|u?int\d+_t|uint[234]|half|ushort|constant|device|thread|threadgroup|as_type|clz
    |ctz|exp2?|fast|fmax|fmin|log|log2|max|min|precise|METAL_FUNC
    |(atomic|mem|memory|simd|simdgroup)_\w+|thread(group)?s?_\w+|\w+_(shape|strides)|".*" """,
    re.VERBOSE,
)
_SHORT_TYPES = {"uint16_t": "ushort", "uint32_t": "uint", "uint64_t": "ulong", "int64_t": "long"}
_LETTERS = string.ascii_letters + string.digits


def shrunk(header: str, body: str, parameters: Collection[str]) -> tuple[str, str]:
    """`header` without what `body` does not need, and both with short names and few spaces.

    `parameters` are the kernel's inputs and outputs, whose names MLX writes into its signature.
    """
    header = _needed_part(header, body)
    words = Counter(_WORD_OR_STRING.findall(header + body)).most_common()
    ours = (word for word, _ in words if word not in parameters and not _FOREIGN.fullmatch(word))
    names = map("".join, chain(product("QYZ", _LETTERS), product("QYZ", _LETTERS, _LETTERS)))
    short = _SHORT_TYPES | dict(zip(ours, names, strict=False))

    def shorten(text: str) -> str:
        return _tight(_WORD_OR_STRING.sub(lambda word: short.get(word[0], word[0]), text))

    return shorten(header), shorten(body)


def _needed_part(header: str, body: str) -> str:
    declarations = list(_declarations(header))
    uses: dict[str | None, list[str]] = defaultdict(list)
    for name, text in declarations:
        uses[name] += _OWN_NAME.findall(text)
    needed: set[str | None] = set()
    waiting: list[str | None] = [None, *_OWN_NAME.findall(body)]
    while waiting:
        if (name := waiting.pop()) not in needed:
            needed.add(name)
            waiting += uses[name]
    return "".join(text for name, text in declarations if name in needed)


def _declarations(header: str) -> Iterator[tuple[str | None, str]]:
    """Each top-level declaration, with the name that it declares. None is one that must stay."""
    text = ""
    for line in header.splitlines(keepends=True):
        text += line
        if text[0] == "#" or (line[-2] in ";}" and text.count("{") == text.count("}")):
            declared = _DECLARED.search(text.replace("\n", " "))
            yield declared and declared[declared.lastindex or 0], text
            text = ""


def _tight(text: str) -> str:
    """Only directives keep their own lines."""
    parts = re.split(r"^(#.*\n)", text, flags=re.MULTILINE)
    return "".join(
        part if part[0] == "#" else _NEEDLESS_SPACE.sub("", part.replace("\n", " ")) + "\n"
        for part in parts
        if part
    )
