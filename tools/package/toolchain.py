"""Installs what the portable packages are built from: conda-forge's libraries, which suit an old glibc."""

import json
import subprocess
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
BUILD = ROOT / "build-portable"
TOOLS = BUILD / "tools"
DIST = BUILD / "dist"

GLIBC = "2.28"
MANYLINUX = f"manylinux_{GLIBC.replace('.', '_')}_x86_64"
LLVM = "22.1.0"

# An environment holds one version of a package, so each C++ library has its own. cmake/Portable.cmake says why.
LIBRARIES = {
    "libraries": [
        f"sysroot_linux-64={GLIBC}",
        f"llvmdev={LLVM}",
        "antlr=4.13.1",
        "antlr-cpp-runtime=4.13.1",
        "libgcc-devel_linux-64=14",
        "libstdcxx-devel_linux-64=14",
        "nlohmann_json=3.12",
        "zlib",
        "zstd-static",
    ],
    "gcc12": ["libgcc-devel_linux-64=12", "libstdcxx-devel_linux-64=12"],
    "gcc10": ["libgcc-devel_linux-64=10", "libstdcxx-devel_linux-64=10"],
}

# The CPythons that the wheels serve. With a `t`, it is the free-threaded build.
PYTHONS = ["3.11", "3.12", "3.13", "3.14", "3.15", "3.14t"]


def micromamba(*words: str | Path) -> str:
    command = ["micromamba", *words, "--yes", "--override-channels", "--channel", "conda-forge"]
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout


def environment(name: str, packages: list[str]) -> Path:
    """Makes it, unless it was made of the same packages."""
    prefix = TOOLS / name
    record = prefix / "asked.json"
    if not record.exists() or json.loads(record.read_text()) != packages:
        print(f"Installing with micromamba, into {prefix.relative_to(ROOT)}:", *packages, flush=True)
        micromamba("create", "--prefix", prefix, *packages)
        record.write_text(json.dumps(packages))
    return prefix


def install_libraries() -> None:
    for name, packages in LIBRARIES.items():
        environment(name, packages)
    if not (TOOLS / "libraries/bin/mlir-tblgen").exists():
        # By its address, it comes without the shared libMLIR, which nothing here links.
        mlir = json.loads(micromamba("search", "--json", f"mlir=={LLVM}"))["result"]["pkgs"][0]
        micromamba("install", "--prefix", TOOLS / "libraries", mlir["url"])


def python(version: str) -> Path:
    number = version.removesuffix("t")
    abi = "cp" + version.replace(".", "")
    return environment(f"python{version}", [f"python={number}", f"python_abi={number}=*_{abi}", "pip"]) / "bin/python"


def licence(package: str) -> Path:
    """The notice that came with one of the libraries."""
    [record] = (TOOLS / "libraries/conda-meta").glob(f"{package}-[0-9]*.json")
    folder = Path(json.loads(record.read_text())["extracted_package_dir"]) / "info/licenses"
    [notice] = folder.glob("LICENSE*")
    return notice
