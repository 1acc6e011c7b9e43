"""Checks what escapes.tile printed."""

import sys
from pathlib import Path

printed = Path(sys.argv[1]).read_bytes().decode().split("\n")
assert printed == [
    "\a\b\f\r\t\v\\n'\" A\x1bé A\7A9 é😀 π",
    r"\d \x4 \u12 \ud800 \U00110000 \N{no such name} \0 \8 \é ab",
    "",
], printed
