"""grammar.py ROOT: applies the TextMate grammar's rules, which keep to what Python's `re` also means."""

import json
import re
import sys
import unittest
from pathlib import Path

ROOT = Path(sys.argv[1])
FOLDER = ROOT / "tools/editor/vscode"
GRAMMAR = json.loads((FOLDER / "tile.tmLanguage.json").read_text())


def scopes(text: str) -> dict[str, str]:
    """Each coloured piece, with its scope. The rule that matches first in the text wins, and then the earlier rule."""
    rules = [(re.compile(each.get("match") or each["begin"], re.M), each) for each in GRAMMAR["patterns"]]
    escape, found, at = GRAMMAR["repository"]["escape"]["match"], {}, 0
    while matches := [(match, rule) for pattern, rule in rules if (match := pattern.search(text, at))]:
        match, rule = min(matches, key=lambda each: each[0].start())
        at = match.end()
        if "end" in rule:
            at = re.compile(rf"(?:{escape}|[\s\S])*?(?:{rule['end']})", re.M).match(text, at).end()
        if "name" in rule:
            found[text[match.start() : at]] = rule["name"]
        found |= {match[int(group)]: each["name"] for group, each in rule.get("captures", {}).items()}
    return {piece: name.removesuffix(".tile") for piece, name in found.items()}


class Grammar(unittest.TestCase):
    def test_a_kernel(self) -> None:
        text = '@grid(1)\nkernel k[T = bf16](y: out T[4]):\n    "a \\" # b"\n    y[:] = x1 @ exp(1.5e-3)  # it\'s\n'
        wanted = {
            "@grid": "entity.name.function.decorator",
            "1": "constant.numeric",
            "kernel": "storage.type.function",
            "k": "entity.name.function",
            "=": "keyword.operator",
            "bf16": "support.type",
            "out": "storage.modifier",
            "4": "constant.numeric",
            '"a \\" # b"': "string.quoted.double",
            "@": "keyword.operator",
            "exp": "entity.name.function.call",
            "1.5e-3": "constant.numeric",
            "# it's": "comment.line.number-sign",
        }
        self.assertEqual(scopes(text), wanted)

    def test_soft_keywords_may_be_names(self) -> None:
        self.assertEqual(scopes("    out, kernel, func, iffy, f320, x[:out]"), {})

    def test_only_a_triple_string_goes_past_its_line(self) -> None:
        self.assertEqual(list(scopes('"""a\nif"""\n"open\nif')), ['"""a\nif"""', '"open', "if"])

    def test_every_word_of_the_parser_and_every_type(self) -> None:
        words = set(re.findall(r"'([A-Za-z]{2,})'", (ROOT / "frontend/syntax/Tile.g4").read_text()))
        types = set(re.findall(r'"(bool|b?[iuf]\d\w*)"', (ROOT / "manifest/Value.cpp").read_text()))
        self.assertLessEqual({"elif", "inout", "f8e4m3", "u64"}, words | types)
        for word in words | types:
            self.assertIn(word, scopes(f"{word} x\nx: {word} T[N]"))

    def test_the_extension_has_its_files(self) -> None:
        package = json.loads((FOLDER / "package.json").read_text())
        [language], [grammar] = package["contributes"]["languages"], package["contributes"]["grammars"]
        self.assertEqual(json.loads((FOLDER / grammar["path"]).read_text())["scopeName"], grammar["scopeName"])
        self.assertEqual(json.loads((FOLDER / language["configuration"]).read_text())["comments"]["lineComment"], "#")
        self.assertTrue((FOLDER / package["main"]).is_file())


unittest.main(argv=sys.argv[:1])
