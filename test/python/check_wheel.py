"""Builds the wheel from a built folder, installs it in a fresh environment outside the checkout, and tests it there."""

import argparse
import os
import shutil
import subprocess
import sys
import tempfile
import zipfile
from pathlib import Path

HERE = Path(__file__).resolve().parent
ROOT = HERE.parents[1]


def check_says_what_it_lacks(pip: list[str], folder: Path) -> None:
    """With every header hidden, an install from source names all their packages, and builds nothing."""
    settings = [f"CMAKE_FIND_ROOT_PATH={folder / 'empty'}", "CMAKE_FIND_ROOT_PATH_MODE_INCLUDE=ONLY"]
    hide = [f"--config-settings=cmake.define.{each}" for each in settings]
    done = subprocess.run([*pip, "wheel", ROOT, *hide], cwd=folder, capture_output=True, text=True)
    said = done.stdout + done.stderr
    assert done.returncode != 0
    lacking = "python3-dev llvm-22-dev libmlir-22-dev libantlr4-runtime-dev nlohmann-json3-dev libzstd-dev zlib1g-dev"
    assert f"apt-get install {lacking}\n" in said, said
    assert "compiler identification" not in said, said


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--build", type=Path, required=True)
    parser.add_argument("--mock-driver", type=Path, required=True)
    parser.add_argument("--frameworks", type=Path, required=True, help="where `tools/dev frameworks` installs")
    options = parser.parse_args()
    variables = {name: text for name, text in os.environ.items() if name not in ("PYTHONPATH", "LD_LIBRARY_PATH")}

    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)

        def run(*words: object, **more: str) -> None:
            subprocess.run([str(each) for each in words], cwd=folder, env=variables | more, check=True)

        run(sys.executable, "-m", "venv", "venv")
        pip = ["venv/bin/python", "-m", "pip", "--quiet", "--disable-pip-version-check"]
        check_says_what_it_lacks(pip, folder)
        run(*pip, "wheel", ROOT, f"--config-settings=cmake.define.TILE_BUILD={options.build.resolve()}")
        [wheel] = folder.glob("tilec-*-cp312-abi3-*.whl")
        size = wheel.stat().st_size
        print(f"{wheel.name}: {size / 1e6:.1f} MB", flush=True)
        assert size < 25e6
        with zipfile.ZipFile(wheel) as archive:
            wanted = {"tile/py.typed", "tile/_native.pyi", "tile/share/doc/tile/licenses/llvm.txt"}
            assert wanted <= set(archive.namelist())
        run(*pip, "install", wheel, "numpy>=2.1", "ml_dtypes")

        for part in ("examples", "test/python", "tools/bench"):
            shutil.copytree(ROOT / part, folder / part)
        tests = ["-B", "-m", "unittest", "discover", "--verbose", "-s", "test/python"]
        run("venv/bin/python", *tests)
        # A process has one driver.
        run("venv/bin/python", *tests, "-p", "test_mock_gpu.py", TILE_MOCK_DRIVER=str(options.mock_driver.resolve()))

        python = options.frameworks.resolve() / "bin/python"
        if not python.exists():
            print("The tests of PyTorch and JAX were skipped. `tools/dev frameworks` installs those.")
            return
        run(*pip, "install", "--target", "site", wheel)
        more = dict(PYTHONPATH=str(folder / "site"), TORCHINDUCTOR_CACHE_DIR=str(folder / "inductor"))
        # The tests would skip what is missing. Coming first, Tile must load no library that is too old for the others.
        run(python, "-c", "import tile, torch, jax, timm, transformers", **more)
        run(python, *tests, "-k", "test_torch", "-k", "test_frameworks", **more)
        run(python, "-B", ROOT / "test/manual/in_python.py", **more)


if __name__ == "__main__":
    main()
