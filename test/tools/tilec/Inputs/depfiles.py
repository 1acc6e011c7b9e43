"""Has Make and Ninja judge depfiles whose target and import lie in oddly named folders."""

import os
import subprocess
from pathlib import Path

Path("m.tile").write_text('import "lib.tile"\n@grid(1)\nkernel k(y: out i32[]):\n    y[] = N\n')


def run(*words, **settings):
    return subprocess.run(words, text=True, capture_output=True, **settings)


def build(tool, folder, output):
    Path(folder).mkdir(exist_ok=True)
    Path(folder, "lib.tile").write_text("const N = 1\n")
    return run("tilec", "m.tile", "-I", folder, "-o", output, "--depfile", "d", "--depfile-format", tool)


def is_stale(tool, output):
    if tool == "make":
        # On the command line, a goal with `=` would set a variable.
        goal = "all: $(value GOAL)\n" if "=" in output else ""
        Path("Makefile").write_text(f"include d\n{goal}%.ptx:\n\t@echo STALE\n")
        settings = {"GOAL": output.replace(" ", "\\ "), "MAKEFLAGS": ""}
        done = run("make", "all" if goal else output, env=os.environ | settings)
    else:
        spelled = output.replace("$", "$$").replace(" ", "$ ").replace(":", "$:")
        Path("build.ninja").write_text(
            f"rule r\n command = echo STALE\n depfile = d\n generator = 1\nbuild {spelled}: r\n"
        )
        done = run("ninja", "-n")
    assert done.returncode == 0, done
    return "STALE" in done.stdout


def check(tool, folder, output):
    done = build(tool, folder, output)
    assert done.returncode == 0, done
    assert not is_stale(tool, output), (tool, folder)
    os.utime(Path(folder, "lib.tile"), (2**32, 2**32))
    assert is_stale(tool, output), (tool, folder)
    Path(folder, "lib.tile").unlink()
    assert is_stale(tool, output), (tool, folder)


# A wildcard that is left open would match this newer file.
Path("aXb").mkdir()
Path("aXb/lib.tile").touch()
os.utime("aXb/lib.tile", (2**32, 2**32))
for name in ["a b", "a=b", "a#b", "a$b", "a$(b)", "a%b", "a:b", "a[X]b", "a\\b", "a (1)", "~a", "é!+,@{}"]:
    for tool in ("make", "ninja"):
        check(tool, name, f"./{name}/m.ptx".removeprefix("./" * (name != "~a")))
for name in ["a;b", "a|b", "a*b", "a?b", "a\"&'<>^`b"]:
    check("make", name, f"{name}/m.ptx")
for tool in ("make", "ninja"):
    check(tool, "x=y z", os.path.abspath("x=y z/m.ptx"))
    assert os.getcwd().replace(" ", "\\ ") + "/m.tile" in Path("d").read_text()

for tool, name in [("make", "a\nb"), ("make", "a\tb"), ("make", "a\\ b"), ("ninja", "a;b"), ("ninja", "a|b")]:
    done = build(tool, name, "refused.ptx")
    assert done.returncode == 1 and "in a depfile, because of its" in done.stderr, done
    assert not Path("refused.ptx").exists()
