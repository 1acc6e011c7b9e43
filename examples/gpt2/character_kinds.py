"""Writes the tokeniser's table of Unicode's letters, numbers and spaces, which C++ lacks, to the given file."""

import sys
import unicodedata
from itertools import groupby
from pathlib import Path


def kind(code: int) -> str:
    if chr(code) in "\t\n\v\f\r\x85":
        return "Space"
    return {"L": "Letter", "N": "Number", "Z": "Space"}.get(unicodedata.category(chr(code))[0], "Other")


runs = groupby(range(sys.maxunicode + 1), kind)
Path(sys.argv[1]).write_text("".join(f"{{{next(codes):#x}, {name}}},\n" for name, codes in runs))
