"""Runs a few lines as a kernel, on the device that the command line names."""

import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np


def run(declared, result, body, items="", **arguments):
    """What a kernel of one program stores in `y`."""
    lines = "".join(f"    {line}\n" for line in body)
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "k.tile").write_text(f"{items}\n@grid(1)\nkernel k({declared}, y: out {result}):\n{lines}")
        for name, value in arguments.items():
            np.save(Path(folder, name), value)
        values = [f"{name}={name}.npy" for name in arguments]
        command = ["tilec", "run", "k.tile", "--device", sys.argv[1], *values, "--save", "y=y.npy"]
        subprocess.run(command, cwd=folder, check=True)
        return np.load(Path(folder, "y.npy"))
