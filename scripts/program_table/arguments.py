"""Finds what a program does with each of its arguments and options."""

import re
from collections.abc import Callable, Iterator
from pathlib import Path

from kaldicheck.kaldi.table import ACCESSES
from program_table.cpp import STRING, block_around, normalized, type_of, without_strings

KindOf = Callable[[str, str], str]

_TABLE = r"\b(\w*(?:Reader|ReaderMapped|Writer)(?: ?<[^;()]*>)?)"
_FILE_CALLS = {  # NAME stands for the variable
    r"(?:ReadFstKaldi\w*|Read(?:AndPrepareLm)?Fst|ReadDecodeGraph|ReadNetwork|Fst(?:<\w+>)?::Read)\(NAME": "in Fst",
    r"WriteFstKaldi\([^;]*NAME": "out Fst",
    r"SymbolTable::ReadText\((?:\w+, )?NAME": "in SymbolTable",
    r"(?:ReadIntegerVector\w*|ReadPhoneMap|ReadSymbolList|ReadSharedPhonesList)\(NAME": "in Integers",
    r"WriteIntegerVector\w*\(NAME": "out Integers",
    r"ReadConfig\w*\(NAME": "in Config",
    r"WordBoundaryInfo(?: \w+)?\(\w+, NAME": "in WordBoundaryInfo",
    r"ifstream \w+\(NAME": "in ",
    r"ofstream \w+\(NAME": "out ",
}


def uses(names: list[str], code: str, kind_of: KindOf) -> str:
    """For the variables that hold one argument, as the table writes it: "seq:features". Empty if it names no file."""
    openings = [opening for name in dict.fromkeys(names) for opening in _openings(name, code)]
    accesses = [access for access in ACCESSES if any(access == found for found, _ in openings)]
    types = " ".join(types for access, types in openings if access == accesses[0])
    if not openings:
        return ""
    kind = kind_of(types, names[0])
    if kind == "nnet3-raw" and "in" in accesses:
        kind = "nnet3"  # Nnet::Read also takes an acoustic model
    return f"{'/'.join(accesses)}:{kind}"


def _openings(name: str, code: str) -> Iterator[tuple[str, str]]:
    code, word = re.sub(rf"\b{name}\b", "NAME", code), r"NAME\b"  # so that each pattern is compiled once
    first = rf"\((?:[^;,]*[?:] ?)?{word}"  # also as one side of a conditional
    for match in re.finditer(rf"{_TABLE}(?: \w+)? ?{first}", code):
        yield _table_access(match[1]), match[1]
    for match in re.finditer(rf"{_TABLE} \w+\([^;]*\), ?\w+{first}", code):
        yield _table_access(match[1]), match[1]
    if re.search(rf"ReaderMapped \w+\([^;,]*, ?{word}\)", code):
        yield "key", "Token"
    for match in re.finditer(rf"\b(\w+)(?:\[\w+\])?(?:\.|->)(Open|OpenTextMode|Read|Write){first}", code):
        declared = type_of(match[1], code, match.start())
        if table := re.search(_TABLE, declared):
            yield _table_access(table[1]), declared
        else:
            yield "out" if match[2] == "Write" or declared == "Output" else "in", declared
    for match in re.finditer(rf"ReadKaldiObject ?\({word}, ?[&(]*(\w+)", code):
        yield "in", type_of(match[1], code, match.start())
    for match in re.finditer(rf"WriteKaldiObject ?\([*(]*(\w+)([^;]*), ?{word}", code):
        yield "out", "Nnet" if "GetNnet" in match[2] else type_of(match[1], code, match.start())
    for match in re.finditer(rf"\b(Input|Output)(?: (\w+))? ?{first}", code):
        yield "in" if match[1] == "Input" else "out", _streamed_types(match, code)
    for pattern, use in _FILE_CALLS.items():
        if re.search(pattern, code):
            access, _, types = use.partition(" ")
            yield access, types


def _table_access(declared: str) -> str:
    return "seq" if "Sequential" in declared else "key" if "RandomAccess" in declared else "put"


def _streamed_types(opening: re.Match[str], code: str) -> str:
    """The types of the objects that are read from a stream, or written to it."""
    if not opening[2]:
        owner = re.search(r"(\w+)\.(?:Read|Write)\($", code[opening.start() - 80 : opening.start()])
        return type_of(owner[1], code, opening.start()) if owner else ""
    end = block_around(opening.start(), code)[1]
    calls = re.compile(rf"(\w+)(?:\[\w+\])?(?:\.|->)(?:Read|Write)\({opening[2]}\.Stream")
    return " ".join(type_of(call[1], code, call.start()) for call in calls.finditer(code, opening.start(), end))


def positional(code: str, kind_of: KindOf) -> list[str]:
    code = without_strings(code)
    places: dict[str, list[str]] = {}  # the variables that hold each argument

    def name_argument(match: re.Match[str]) -> str:
        index = match[2].replace(" ", "").replace("po.NumArgs()", "N").replace("num_args", "N")
        place = index if re.fullmatch(r"\d+|N(?:-\d)?", index) else "repeated"
        name = f"argument_{len(places.setdefault(place, []))}_{re.sub(r'[^0-9A-Za-z]', '_', place)}"
        places[place] = [*filter(None, [match[1]]), *places[place], name]
        return f"{match[1]} = {name}" if match[1] else name

    least = _least_arguments(code)
    code = re.sub(r"\b(?:(\w+) ?= ?)?(?:po|opts)\.Get(?:Opt)?Arg\(((?:[^()]|\(\))*)\)", name_argument, code)
    numbered = [str(n) for n in range(1, 1 + max((int(place) for place in places if place.isdigit()), default=0))]
    words = []
    for place in [*numbered, *(place for place in ("repeated", "N-2", "N-1", "N") if place in places)]:
        word = uses(places.get(place, []), code, kind_of) or "value"
        optional = place.isdigit() and int(place) > least
        words.append(f"[{word}]" if optional else f"{word}..." if place == "repeated" else word)
    return words


def _least_arguments(code: str) -> int:
    check = re.search(r"if ?\(([^{;]*NumArgs\(\)[^{;]*)\) ?{? ?\w+\.PrintUsage", code)
    counts = re.findall(r"NumArgs\(\) ?(?:!=|<) ?(\d+)", check[1]) if check else []
    return min(map(int, counts), default=0 if check and ">" in check[1] else 99)


def options(code: str, kind_of: KindOf, classes: dict[str, str]) -> dict[str, str]:
    """Those that name files: its own, and those of the option classes that it registers."""
    bare, found = without_strings(code), {}
    for option, name in re.findall(rf"Register\(({STRING}), ?&\(?(\w+)", code):
        if type_of(name, bare, len(bare)) == "string" and (use := uses([name], bare, kind_of)):
            found[option.strip('"').replace("_", "-")] = use
    return found | _class_options(bare, kind_of, classes)


def _class_options(bare: str, kind_of: KindOf, classes: dict[str, str]) -> dict[str, str]:
    found = {}
    for call in re.finditer(r"\b(\w+)\.Register\((?:&po|opts|po)\)", bare):
        body = classes.get(type_of(call[1], bare, len(bare)), "")
        for option, name in re.findall(r'Register\("([\w-]+)", ?&(\w+(?:filename|_config|_cache))\b', body):
            if name.startswith("binary"):
                continue
            access = "out" if "write" in name or "wx" in name else "in"
            found[option.replace("_", "-")] = f"{access}:{kind_of(_CLASS_OPTIONS.get(option, ''), name)}"
        found |= _class_options(without_strings(body), kind_of, classes)
    return found


# Option classes open their files far from where they register them.
_CLASS_OPTIONS = {
    "lda-matrix": "Matrix",
    "global-cmvn-stats": "Matrix",
    "diag-ubm": "DiagGmm",
    "ivector-extractor": "IvectorExtractor",
    "model": "AmDiagGmm",
    "online-alignment-model": "AmDiagGmm",
    "rescore-model": "AmDiagGmm",
}


def option_classes(source: Path) -> dict[str, str]:
    """The body of each class in Kaldi's headers that registers options."""
    classes = {}
    for header in sorted(source.glob("*/*.h")):
        if "Register(" in (text := header.read_text(errors="replace")):
            code = normalized(text)
            bare = without_strings(code)
            for match in re.finditer(r"\b(?:struct|class) (\w+)[^;{(]*{", bare):
                classes[match[1]] = code[match.end() - 1 : block_around(match.end(), bare)[1]]
    return classes
