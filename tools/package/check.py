"""Tests what build.py wrote, installed outside the checkout, under the loader of the old glibc."""

import os
import shutil
import subprocess
import tempfile
from pathlib import Path

import toolchain
from toolchain import DIST, ROOT, TOOLS

SYSROOT = TOOLS / "libraries/x86_64-conda-linux-gnu/sysroot"


class OldSystem:
    """A folder in which programs find the old glibc, and nothing of this machine's."""

    def __init__(self, folder: Path):
        self.folder = folder
        for part in ("examples", "test/python", "tools/bench"):
            shutil.copytree(ROOT / part, folder / part)
        # The C++ library is GCC 8's, as on RHEL 8.
        system = toolchain.environment("gcc8", ["libstdcxx-ng=8", "libgcc-ng=8", "zlib"]) / "lib"
        paths = f"{SYSROOT}/lib64:{system}"
        # Unless it is loaded first, conda's Python would find its own.
        self.loader = ["env", f"LD_PRELOAD={system}/libstdc++.so.6"]
        self.loader += [str(SYSROOT / "lib64/ld-linux-x86-64.so.2"), "--inhibit-cache", "--library-path", paths]

    def host(self, *words: str | Path) -> None:
        variables = {name: text for name, text in os.environ.items() if name not in ("PYTHONPATH", "LD_LIBRARY_PATH")}
        subprocess.run(words, cwd=self.folder, env=variables | {"TILE_CACHE_DIR": ""}, check=True)

    def run(self, *words: str | Path) -> None:
        self.host(*self.loader, *words)


def check_tarball(system: OldSystem) -> None:
    [tarball] = DIST.glob("*.tar.gz")
    print(f"Testing {tarball.name}", flush=True)
    shutil.unpack_archive(tarball, system.folder)
    prefix = system.folder / tarball.name.removesuffix(".tar.gz")
    inputs = [f"{name}=randn:1x2x200x64" for name in "qkv"]
    system.run(prefix / "bin/tilec", "run", "examples/attention.tile", "--device", "sim", *inputs)

    # This program fails unless attention's numbers are right. It must also find both libraries' symbols.
    compiler = ["clang++-22", "--target=x86_64-conda-linux-gnu", f"--sysroot={SYSROOT}", "-fuse-ld=lld"]
    compiler += [f"--gcc-toolchain={TOOLS}/libraries", "-static-libstdc++", "-pthread"]
    flags = [f"-I{prefix}/include", f"-L{prefix}/lib", f"-Wl,-rpath,{prefix}/lib,-z,now", "-ltile", "-ltile_runtime"]
    system.host(*compiler, "examples/embed.cpp", *flags, "-o", "embed")
    system.run("./embed", "examples/attn.tile", "sim")


def check_wheel(system: OldSystem, version: str) -> None:
    print(f"Testing the wheel that pip picks for Python {version}", flush=True)
    base = toolchain.python(version)
    system.host(base, "-m", "venv", "--without-pip", version)
    python = system.folder / version / "bin/python"
    install = [str(base), "-m", "pip", "--python", str(python), "install", "--quiet", "--only-binary=:all:"]
    system.host(*install, "--no-index", "--find-links", DIST, "tilec")
    system.host(*install, "numpy>=2.1", "ml_dtypes")
    system.run(python, "-c", f"import os; assert os.confstr('CS_GNU_LIBC_VERSION') == 'glibc {toolchain.GLIBC}'")
    system.run(python, "-B", "-m", "unittest", "discover", "-s", "test/python")


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        system = OldSystem(Path(folder))
        check_tarball(system)
        for version in toolchain.PYTHONS:
            check_wheel(system, version)
    print(f"These ran on glibc {toolchain.GLIBC}:", *sorted(DIST.iterdir()), sep="\n  ")


if __name__ == "__main__":
    main()
