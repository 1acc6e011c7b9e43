"""server.py EXAMPLES: talks to `tilec lsp`."""

import json
import random
import re
import subprocess
import sys
import tempfile
import unittest
from pathlib import Path
from typing import Any

EXAMPLES = Path(sys.argv[1])

MODEL = """const SCALE = 2 * 4

def halve(v, by = 2):
    "Divides `v`."
    return v / by

@grid(cdiv(M, BM))
kernel rows[T = bf16, BM = 16](x: T[M, 8], y: out T[M, 8]):
    i = program_id(0) * BM + arange(BM)
    for step in range(M):
        y[i, :] = halve(x[i, :]) * SCALE

func layer(a: f16[B, K], w: f16[K, N]) -> f32[B]:
    h = halve(a @ w)
    return h.sum(-1)
"""
USER = 'import "lib.tile"\n\nfunc f(x: f32[N]) -> f32[N]:\n    return twice(x)\n'
LIBRARY = "def twice(v):\n    return 2 * v\n"


def position(text: str, marked: str) -> dict[str, int]:
    """Where `|` stands, once `marked` is found without it."""
    before = text[: text.index(marked.replace("|", "")) + marked.index("|")]
    lines = re.split(r"\r\n|\r|\n", before)
    return {"line": len(lines) - 1, "character": len(lines[-1].encode("utf-16-le")) // 2}


class Editor:
    def __init__(self, *options: str) -> None:
        self.process = subprocess.Popen(["tilec", "lsp", *options], stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        self.texts: dict[str, str] = {}
        self.published: dict[str, Any] = {}
        self.version = 0
        self.capabilities = self.ask("initialize", {"capabilities": {}})["result"]["capabilities"]
        self.send("initialized", {})

    def send(self, method: str, parameters: object, **more: object) -> None:
        body = json.dumps({"jsonrpc": "2.0", "method": method, "params": parameters, **more}, ensure_ascii=False)
        self.process.stdin.write(b"Content-Length: %d\r\n\r\n%s" % (len(body.encode()), body.encode()))
        self.process.stdin.flush()

    def receive(self) -> Any:
        length = int(self.process.stdout.readline().removeprefix(b"Content-Length:"))
        message = json.loads(self.process.stdout.read(length + 2))
        if message.get("method") == "textDocument/publishDiagnostics":
            self.published[message["params"]["uri"]] = message["params"]
        return message

    def ask(self, method: str, parameters: object) -> Any:
        self.send(method, parameters, id=1)
        while "id" not in (message := self.receive()):
            pass
        return message

    def type(self, uri: str, text: str) -> None:
        self.version += 1
        document = {"uri": uri, "version": self.version}
        if uri in self.texts:
            self.send("textDocument/didChange", {"textDocument": document, "contentChanges": [{"text": text}]})
        else:
            self.send("textDocument/didOpen", {"textDocument": document | {"languageId": "tile", "text": text}})
        self.texts[uri] = text

    def close(self, uri: str) -> None:
        self.send("textDocument/didClose", {"textDocument": {"uri": uri}})
        del self.texts[uri]

    def at(self, method: str, uri: str, place: dict[str, int]) -> Any:
        return self.ask(f"textDocument/{method}", {"textDocument": {"uri": uri}, "position": place})["result"]

    def hover(self, uri: str, marked: str) -> list[str]:
        found = self.at("hover", uri, position(self.texts[uri], marked))
        return [each for each in found["contents"]["value"].split("\n") if each[:3] != "```"] if found else []

    def errors(self, uri: str) -> list[Any]:
        self.at("hover", uri, {"line": 0, "character": 0})  # The server publishes before it answers.
        return self.published[uri]["diagnostics"]

    def leave(self) -> int:
        self.ask("shutdown", None)
        self.send("exit", None)
        self.process.communicate()
        return self.process.returncode


class Server(unittest.TestCase):
    def setUp(self) -> None:
        folder = tempfile.TemporaryDirectory(prefix="my modèls #")
        self.addCleanup(folder.cleanup)
        self.folder = Path(folder.name).resolve()
        self.main, self.library = ((self.folder / name).as_uri() for name in ("main.tile", "lib.tile"))
        self.editor = self.start()

    def start(self, *options: str) -> Editor:
        editor = Editor(*options)
        self.addCleanup(lambda: self.assertEqual(editor.leave(), 0))
        return editor

    def test_errors_come_unasked_and_go(self) -> None:
        self.editor.type(self.main, text := MODEL.replace("arange", "arnage"))
        [error] = self.editor.receive()["params"]["diagnostics"]
        self.assertRegex(error["message"], "unknown name `arnage`.*`arange`")
        self.assertEqual(error["range"], {"start": position(text, "|arnage"), "end": position(text, "arnage|")})
        self.editor.type(self.main, MODEL)
        self.assertEqual(self.editor.receive()["params"], {"uri": self.main, "version": 2, "diagnostics": []})

    def test_several_errors(self) -> None:
        for old, new, lines in (("(-1)", "(-1) +", [4, 14]), ("a @ w", "w @ a @ 2", [13])):
            self.editor.type(self.main, MODEL.replace(old, new).replace("v / by", "v / / by" if 4 in lines else "v"))
            self.assertEqual([each["range"]["start"]["line"] for each in self.editor.errors(self.main)], lines)
        self.editor.type(self.main, "func f(x: f32[N]):\n    a = p\n    b = q\nfunc g(x: f32[N]):\n    c = r\n")
        self.assertEqual([each["range"]["start"]["line"] for each in self.editor.errors(self.main)], [1, 2, 4])

    def test_hover(self) -> None:
        self.editor.type(self.main, MODEL)
        for marked, wanted in {
            "|i = program": ["i: int[16]"],
            "|x: T[M": ["x: bf16[M, 8]"],
            "|y: out": ["y: out bf16[M, 8]"],
            "|x[i, :]": ["x: bf16[M, 8]", "x[i, :]: bf16[16, 8]"],
            "* B|M +": ["BM = 16"],
            "|step": ["step: int"],
            "* |SCALE": ["const SCALE = 2 * 4", "SCALE = 8"],
            "|h = halve": ["h: f32[B, N]"],
            "a |@ w": ["a @ w: f32[B, N]"],
            "return |v": ["v: bf16[16, 8]", "v: f32[B, N]"],
            "|halve(a": ["def halve(v, by = 2)", "halve(a @ w): f32[B, N]", "Divides `v`."],
            "func |layer": ["func layer(a: f16[B, K], w: f16[K, N]) -> f32[B]"],
            "ret|urn h": [],
        }.items():
            self.assertEqual(self.editor.hover(self.main, marked), wanted, marked)
        self.assertRegex("\n".join(self.editor.hover(self.main, "h.|sum")), r"^sum\(x, axis.*\nh.sum\(-1\): f32\[B\]$")

    def test_hover_outlasts_a_half_typed_line(self) -> None:
        self.editor.type(self.main, MODEL)
        self.assertEqual(self.editor.errors(self.main), [])
        self.editor.type(self.main, MODEL.replace("    h = ", "    u = exp(\n    h = "))
        self.assertIn("never closed", self.editor.errors(self.main)[0]["message"])
        self.assertEqual(self.editor.hover(self.main, "|h = halve"), ["h: f32[B, N]"])
        self.assertEqual(self.editor.hover(self.main, "|i = program"), ["i: int[16]"])
        self.assertEqual(self.editor.hover(self.main, "|u = exp"), [])

    def test_text_as_people_save_it(self) -> None:
        plain = 'func f(x: f32[N]): print("é😀", x, nope)\nfunc g(y: f16[M]):\n\tprint("😀😀", y)  # 注释\n'
        for text in (plain, plain.replace("\n", "\r\n"), plain.replace("\n", "\r"), "\ufeff" + plain.rstrip()):
            self.editor.type(self.main, text)
            [error] = self.editor.errors(self.main)
            self.assertEqual(error["range"], {"start": position(text, "|nope"), "end": position(text, "nope|")})
            self.assertEqual(self.editor.hover(self.main, ", |y)"), ["y: f16[M]"])

    def test_a_docstring_stays_text(self) -> None:
        self.editor.type(self.main, text := 'def f():\n    """```\n[a](b)"""\n')
        shown = self.editor.at("hover", self.main, position(text, "def |f"))["contents"]["value"]
        self.assertTrue(shown.endswith("````text\n```\n[a](b)\n````"), shown)

    def test_an_import_follows_its_buffer_and_then_the_disk(self) -> None:
        editor = self.editor
        editor.type(self.main, USER)
        self.assertIn("cannot import `lib.tile`", editor.errors(self.main)[0]["message"])
        editor.type(self.library, LIBRARY)  # It has never been saved.
        self.assertEqual(editor.errors(self.main), [])
        self.assertEqual(editor.hover(self.library, "* |v"), ["v: f32[N]"])

        (self.folder / "lib.tile").write_text("\n" + LIBRARY)
        editor.type(self.library, LIBRARY.replace("* v", "* u"))
        [error] = editor.errors(self.main)
        self.assertRegex(error["message"], "^in lib.tile, line 2: unknown name `u`")
        self.assertEqual(error["range"]["start"], position(USER, "|twice"))
        self.assertEqual([each["location"]["uri"] for each in error["relatedInformation"]], [self.library])

        editor.close(self.library)
        self.assertEqual(editor.errors(self.main), [])
        found = editor.at("definition", self.main, position(USER, "tw|ice"))
        self.assertEqual((found["uri"], found["range"]["start"]), (self.library, {"line": 1, "character": 4}))

        (self.folder / "lib.tile").write_bytes(b"def twice(v):\n    return \xff\n")
        editor.send("workspace/didChangeWatchedFiles", {"changes": [{"uri": self.library, "type": 2}]})
        [error] = editor.errors(self.main)
        self.assertRegex(error["message"], "^in lib.tile, line 2: the file is not UTF-8")
        self.assertEqual(error["range"]["start"], position(USER, "|import"))

    def test_a_cycle_of_imports(self) -> None:
        self.editor.type(self.main, USER)
        self.editor.type(self.library, 'import "./main.tile"\n')
        self.assertIn("cycle", self.editor.errors(self.main)[0]["message"])

    def test_options_and_a_buffer_that_is_no_file(self) -> None:
        (self.folder / "lib.tile").write_text(LIBRARY)
        editor = self.start("-I", str(self.folder), "-DN=5")
        editor.type("untitled:Untitled-1", USER)
        self.assertEqual(editor.errors("untitled:Untitled-1"), [])
        self.assertEqual(editor.hover("untitled:Untitled-1", "twice(|x"), ["x: f32[5]"])
        editor = self.start("-DBM=f32")
        editor.type(self.main, MODEL)
        self.assertEqual([each["message"] for each in editor.errors(self.main)], ["`BM` must be an integer, not `f32`"])

    def test_closing_clears_the_errors(self) -> None:
        self.editor.type(self.main, "oops")
        self.assertEqual(len(self.editor.errors(self.main)), 1)
        self.editor.close(self.main)
        self.assertEqual(self.editor.errors(self.main), [])

    def test_odd_requests(self) -> None:
        self.assertEqual(self.editor.ask("textDocument/rename", {})["error"]["code"], -32601)
        self.assertEqual(self.editor.ask("textDocument/hover", {})["error"]["code"], -32602)
        self.editor.type(self.main, MODEL)
        for uri, line in ((self.library, 0), (self.main, 999), (self.main, -1)):
            self.assertIsNone(self.editor.at("hover", uri, {"line": line, "character": 999}))

    def test_the_examples_have_no_errors(self) -> None:
        for path in sorted(EXAMPLES.rglob("*.tile")):
            self.editor.type(uri := path.resolve().as_uri(), path.read_text())
            self.assertEqual(self.editor.errors(uri), [], path)
            self.editor.close(uri)

    def test_half_typed_programs(self) -> None:
        texts, choose = [MODEL[:end] for end in range(len(MODEL))], random.Random(0)
        for path in sorted(EXAMPLES.glob("*.tile")):
            words = re.findall(r"\w+|\W", path.read_text())
            for place in choose.sample(range(len(words)), 6):
                texts.append("".join([*words[:place], choose.choice(["", *words]), *words[place + 1 :]]))
        for text in texts:
            self.editor.type(self.main, text)
            for error in self.editor.errors(self.main):
                self.assertIn("code", error, text)  # Only a failure of the compiler's own has none.
                self.assertLessEqual(error["range"]["end"]["line"], text.count("\n"))
            self.assertEqual(self.editor.published[self.main]["version"], self.editor.version)


unittest.main(argv=sys.argv[:1] + sys.argv[2:])
