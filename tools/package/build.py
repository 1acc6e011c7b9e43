"""Builds the tarball and the wheels that run on an old glibc, into build-portable/dist."""

import os
import shutil
import subprocess
import tempfile
from pathlib import Path

import toolchain
from toolchain import BUILD, DIST, ROOT

# The wheel of 3.12 has the stable ABI, and serves each later version that has the GIL.
WHEELS = ["3.11", "3.12", "3.14t"]


def run(*words: str | Path, **variables: str) -> None:
    subprocess.run(words, cwd=ROOT, env=os.environ | variables, check=True)


def build_compiler() -> None:
    # LLVM's notice stays Debian's, which also lists the others' code that LLVM holds.
    packages = {"ANTLR": "antlr-cpp-runtime", "JSON": "nlohmann_json", "ZSTD": "zstd"}
    notices = [f"-DTILE_NOTICE_{name}={toolchain.licence(package)}" for name, package in packages.items()]
    run("cmake", "--preset", "portable", *notices)
    run("cmake", "--build", BUILD, "--target", "tilec", "tile_runtime", "tile_runtime_static")


def write_tarball(scratch: Path) -> None:
    run("cpack", "--config", BUILD / "CPackConfig.cmake", "-B", scratch)
    [tarball] = scratch.glob("*.tar.gz")
    shutil.move(tarball, DIST)


def write_wheels(scratch: Path) -> None:
    settings = [f"-Ccmake.define.TILE_BUILD={BUILD}", f"-Ccmake.toolchain-file={ROOT}/cmake/Portable.cmake"]
    for version in WHEELS:
        print(f"Building the wheel for Python {version}", flush=True)
        run(toolchain.python(version), "-m", "pip", "wheel", "--quiet", "--wheel-dir", scratch, *settings, ROOT)
    # This gives them the tag, and fails if one needs more of the system than the tag allows.
    programs = toolchain.environment("auditwheel", ["auditwheel", "patchelf"]) / "bin"
    repair = ["repair", "--only-plat", "--plat", toolchain.MANYLINUX, "--wheel-dir", str(DIST)]
    run(programs / "auditwheel", *repair, *scratch.glob("*.whl"), PATH=f"{programs}:{os.environ['PATH']}")


def main() -> None:
    toolchain.install_libraries()
    build_compiler()
    shutil.rmtree(DIST, ignore_errors=True)
    DIST.mkdir()
    with tempfile.TemporaryDirectory() as scratch:
        write_tarball(Path(scratch))
        write_wheels(Path(scratch))


if __name__ == "__main__":
    main()
