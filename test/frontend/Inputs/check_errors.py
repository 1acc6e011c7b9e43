"""Checks that each case of a file fails with exactly the error that it expects.

    check_errors.py [--update] FILE.tile...

Lines of `# ---` part the cases, and what stands before the first is put in front of each. The line
after a mistake is `# error COLUMN: MESSAGE`. `--update` rewrites those lines from what tilec says.
"""

import re
import subprocess
import sys
import tempfile
from pathlib import Path

SEPARATOR = "# ---\n"
EXPECTATION = re.compile(r"^# error \d+: .*\n", re.MULTILINE)


def annotate(preamble: str, case: str) -> str:
    """`case` with the error that tilec reports for it."""
    plain = EXPECTATION.sub("", case)
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "case.tile").write_text(preamble + plain)
        done = subprocess.run(["tilec", "case.tile", "--emit", "tile"], cwd=folder, capture_output=True, text=True)
    found = re.match(r"case\.tile:(\d+):(\d+): error: (.*)", done.stderr)
    lines = plain.splitlines(keepends=True)
    line = int(found[1]) - preamble.count("\n") if found else 0
    if done.returncode != 1 or not found or line < 1:
        sys.exit(f"this case gave status {done.returncode}, and no error in itself:\n{plain}{done.stderr}")
    lines.insert(line, f"# error {found[2]}: {found[3]}\n")
    return "".join(lines)


def main() -> int:
    update = sys.argv[1] == "--update"
    failures = 0
    for path in map(Path, sys.argv[1 + update :]):
        preamble, *cases = path.read_text().split(SEPARATOR)
        actual = [annotate(preamble, case) for case in cases]
        if update:
            path.write_text(SEPARATOR.join([preamble, *actual]))
            continue
        failures += not cases
        for want, got in zip(cases, actual, strict=True):
            if want != got:
                failures += 1
                print(f"expected:\n{want}but got:\n{got}")
    return 1 if failures else 0


if __name__ == "__main__":
    sys.exit(main())
