"""sources.py EXAMPLES: tries source files that a lit test cannot hold."""

import random
import re
import subprocess
import sys
import tempfile
from pathlib import Path

HEAD = "@grid(1)\nkernel k(n: int, y: out int[]):\n"
PLAIN = HEAD + "    for i in range(3):\n        n = 2 * n\n    y[] = n + 1\n"


def emit(source):
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "a.tile").write_bytes(source if isinstance(source, bytes) else source.encode())
        done = subprocess.run(["tilec", "a.tile", "--emit", "tile"], cwd=folder, capture_output=True)
    return done.returncode, done.stdout.decode(), done.stderr.decode()


def fails(source, words):
    status, _, message = emit(source)
    assert status == 1 and words in message, (words, status, message[:500])


def every_way_of_saving_means_the_same():
    want = emit(PLAIN)
    assert want[0] == 0 and "scf.for" in want[1], want
    for variant in [
        "\ufeff" + PLAIN,
        PLAIN.replace("\n", "\r\n"),
        PLAIN.replace("\n", "\r"),
        PLAIN.replace("    ", "\t"),
        PLAIN.rstrip("\n"),
        PLAIN.replace("\n", " \n\t\n# Größe (\\\n"),
        PLAIN.replace("n + 1", "n \\\r\n+ (\n1 # one\n)"),
        '"""A file\'s own\n docstring."""\n' + PLAIN.replace("]):\n", "],):\n    '''× \\''' ('''; pass\n"),
    ]:
        assert emit(variant) == want, variant


def messages_point_at_the_character():
    line = '\t"é結"; y[] = nothing'
    want = f"a.tile:3:14: error: unknown name `nothing` [unknown-name]\n{line}\n\t{' ' * 13}^\n"
    assert emit("\ufeff" + (HEAD + line + "\n").replace("\n", "\r\n"))[2] == want
    fails(
        HEAD.encode() + b"    # caf\xe9\n",
        "a.tile:3:10: error: the file is not UTF-8; save it in that encoding [encoding]",
    )
    fails(PLAIN.encode("utf-16"), "a.tile:1:1: error: the file is not UTF-8")
    fails(HEAD + "    pass\n\tpass\n", "a.tile:4:2: error: this line's tabs and spaces match no enclosing block")
    assert "\x1b" not in emit(HEAD + '    assert false, "\x1b[2J"\n')[2]


def depth_is_an_error():
    n = 3000
    for value in [
        "(" * n + "n" + ")" * n,
        "abs(" * n + "n" + ")" * n,
        "-" * n + "n",
        "not " * n + "n",
        *("n" + link * n for link in (" + n", " ** n", " < n", " and n", " if n else n", ".T", "[...]")),
    ]:
        fails(f"{HEAD}    y[] = {value}\n", " [limit]")
    fails(HEAD + "".join(" " * i + "if n:\n" for i in range(1, 500)) + " " * 500 + "pass\n", " [limit]")
    fails(HEAD + "    if n: pass\n" + "    elif n: pass\n" * n, " [limit]")
    fails("".join(f"def f{i}(): return f{i + 1}()\n" for i in range(n)) + HEAD + "    f0()\n", " [limit]")
    doubling = "".join(f"const C{i + 1} = C{i} + C{i}\n" for i in range(60))
    fails(f"const C0 = 0\n{doubling}{HEAD}    y[] = C60\n", " [limit]")


def limits_are_named():
    fails(PLAIN + "#" * 2**20, "the limit on source size, which is 1024 KiB")
    fails(HEAD + "    n\n" * 100_000, "the limit on source size, which is 100000 words")
    fails(HEAD + "    y[] = " + "(" * 41 + "n" + ")" * 41, "the limit on nesting, which is 40 brackets")
    fails(HEAD + "    if n: return\n" * 401, "the limit on nesting, which is 400 levels")
    fails(HEAD + "    for i in unroll(9999): print(zeros([2, 15], f32))\n", "the limit on unrolled size")
    chain = "def f0(): return 1\n" + "".join(f"def f{i + 1}(): return f{i}()\n" for i in range(50))
    fails(chain + HEAD + "    y[] = f50()\n", "the limit on inlining depth, which is 50")
    assert emit(chain + HEAD + "    y[] = f49()\n")[0] == 0
    blocks = HEAD + "".join(" " * i + "if n:\n" for i in range(1, 40))
    assert emit(blocks + " " * 40 + "y[] = " + "abs(" * 40 + "n" + ")" * 40)[0] == 0


def damage_is_accepted_or_located():
    rng = random.Random(2)
    for path in sorted(Path(sys.argv[1]).glob("*.tile")):
        words = re.findall(r'"[^"\n]*"|\w+|\s+|.', path.read_text())
        for _ in range(15):
            damaged = list(words)
            damaged[rng.randrange(len(words))] = rng.choice(words)
            status, _, message = emit("".join(damaged))
            assert status == 0 or (status == 1 and re.match(r"a\.tile:\d+:\d+: error: ", message)), "".join(damaged)


every_way_of_saving_means_the_same()
messages_point_at_the_character()
depth_is_an_error()
limits_are_named()
damage_is_accepted_or_located()
