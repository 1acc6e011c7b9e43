"""manual.py PAGE...: runs the examples of each page.

A `python` block is a file, named by a comment on its first line, and must compile unless a `console` block
follows it. That holds a command, and all that it prints.
"""

import re
import subprocess
import sys
import tempfile
from pathlib import Path

for page in sys.argv[1:]:
    blocks = re.findall(r"(?ms)^```(python|console)\n(.*?)^```$", Path(page).read_text())
    assert blocks, page
    with tempfile.TemporaryDirectory() as folder:
        for (kind, text), (following, _) in zip(blocks, [*blocks[1:], ("", "")], strict=True):
            if kind == "console":
                command, _, want = text.removeprefix("$ ").partition("\n")
            else:
                name = re.match(r"# (\w+\.tile)\n", text)[1]
                Path(folder, name).write_text(text)
                stage = "tile" if re.search(r"(?m)^(kernel|func) ", text) else "ast"
                command, want = f"tilec {name} --emit {stage} -o out", ""
            if following != "console":
                done = subprocess.run(command.split(), cwd=folder, capture_output=True, text=True)
                assert done.stdout + done.stderr == want, f"{command}\n{done.stdout}{done.stderr}"
                assert done.returncode == ("error" in want), command
