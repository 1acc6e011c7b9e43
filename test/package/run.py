"""The tarball serves a user's project, in a folder outside the checkout, after it has been moved."""

import os
import re
import shutil
import subprocess
import sys
import tempfile
import unittest
from pathlib import Path

BUILD, MOCK = (Path(each) for each in sys.argv[1:3])
LIBRARIES = ("tile", "runtime", "runtime_static")


def run(*command, **settings):
    done = subprocess.run(command, text=True, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, **settings)
    if done.returncode:
        raise AssertionError(f"{command} gave {done.returncode}:\n{done.stdout}")
    return done.stdout


class Package(unittest.TestCase):
    @classmethod
    def setUpClass(cls):
        cls.folder = Path(cls.enterClassContext(tempfile.TemporaryDirectory()))
        run("cpack", "--config", BUILD / "CPackConfig.cmake", "-B", cls.folder / "packed")
        [tarball] = (cls.folder / "packed").glob("*.tar.gz")
        shutil.unpack_archive(tarball, cls.folder)
        cls.prefix = (cls.folder / tarball.name.removesuffix(".tar.gz")).rename(cls.folder / "moved")
        shutil.rmtree(cls.folder / "packed")
        cls.project = shutil.copytree(Path(__file__).parent / "project", cls.folder / "a project")
        cls.built = cls.project / "build"
        run("cmake", "-G", "Ninja", "-S", cls.project, "-B", cls.built, f"-DCMAKE_PREFIX_PATH={cls.prefix}")
        run("cmake", "--build", cls.built, "--parallel", "2")

    def on_mock(self, program, device):
        """The mock's GPU 0 is a Hopper, and its GPU 2 an sm_86."""
        environment = os.environ | {"LD_LIBRARY_PATH": f"{MOCK}:{self.prefix / 'lib'}"}
        return subprocess.run([program, device], text=True, capture_output=True, env=environment).stdout

    def test_each_library_runs_attention_on_each_gpu(self):
        for library in LIBRARIES:
            for device, name in (("cuda:0", "Mock Hopper"), ("cuda:2", "Mock Ampere")):
                self.assertEqual(self.on_mock(self.built / f"with_{library}", device), f"{name}: right", library)

    def test_only_libtile_has_the_other_devices(self):
        self.assertEqual(run(self.built / "with_tile", "sim"), "the simulator: right")
        self.assertEqual(run(self.built / "with_tile", "interp"), "the interpreter: right")
        self.assertIn("libtile_runtime has no device `sim`", self.on_mock(self.built / "with_runtime", "sim"))

    def test_an_import_is_a_dependency(self):
        self.assertIn("no work to do", run("cmake", "--build", self.built))
        (self.project / "scale.tile").touch()
        self.assertIn("model.h", run("cmake", "--build", self.built, "--target", "with_runtime"))

    def test_a_header_has_no_path_of_the_project(self):
        self.assertNotIn(self.project.name, (self.built / "with_runtime.modules" / "model.h").read_text())

    def test_modules_of_one_name_stay_apart(self):
        """With Makefiles, from another folder than the targets', and under the name of a system header."""
        project = self.folder / "twins=2"
        files = {
            "CMakeLists.txt": """cmake_minimum_required(VERSION 3.20)
                project(Twins LANGUAGES CXX)
                find_package(Tile REQUIRED)
                add_executable(app main.cpp)
                foreach(name one two)
                  add_library(${name} STATIC part.cpp)
                  target_compile_definitions(${name} PRIVATE NAME=${name})
                  target_link_libraries(${name} PUBLIC tile::tile)
                  target_link_libraries(app PRIVATE ${name})
                endforeach()
                add_subdirectory(kernels)""",
            "kernels/CMakeLists.txt": "tile_add_module(one math.tile)\ntile_add_module(two math.tile DEFINE V=2)",
            "kernels/math.tile": "@grid(1)\nkernel fill[V = 1](y: out i32[]):\n    y[] = V",
            "part.cpp": """#include "math.h"
                #include <math.h>
                int NAME() {
                  int y = 0;
                  auto stream = tile::Stream::create(tile::Device::open("sim").value()).value();
                  tile::modules::math::fill(stream, {&y, tile::i32, {}}).value();
                  return int(sqrt(y * y));
                }""",
            "main.cpp": "int one(), two();\nint main() { return one() != 1 || two() != 2; }",
        }
        (project / "kernels").mkdir(parents=True)
        for name, text in files.items():
            (project / name).write_text(text + "\n")
        run("cmake", "-G", "Unix Makefiles", "-S", project, "-B", project / "b", f"-DCMAKE_PREFIX_PATH={self.prefix}")
        run("cmake", "--build", project / "b", "--parallel", "2")
        self.assertEqual(subprocess.run(project / "b" / "app").returncode, 0)

    def test_pkg_config_and_a_missing_target(self):
        environment = os.environ | {"PKG_CONFIG_PATH": str(self.prefix / "lib" / "pkgconfig")}
        tilec = run("pkg-config", "--variable=tilec", "tile", env=environment).strip()
        run(tilec, self.project / "model.tile", "-DT=f16", "--header", self.folder / "model.h")
        flags = run("pkg-config", "--cflags", "--libs", "tile-runtime", env=environment).split()
        run("c++", "-std=c++17", self.project / "app.cpp", "-I", self.folder, *flags, "-o", self.folder / "app")
        self.assertEqual(self.on_mock(self.folder / "app", "cuda:0"), "Mock Hopper: right")
        self.assertIn("compile it with `--arch sm_86` too", self.on_mock(self.folder / "app", "cuda:2"))

    def test_libraries_stand_alone(self):
        system = re.compile(r"linux-vdso|ld-linux|lib(c|m|z|dl|pthread|gcc_s|stdc\+\+)\.so")
        for binary in ("bin/tilec", "lib/libtile.so", "lib/libtile_runtime.so"):
            for line in run("ldd", self.prefix / binary).splitlines():
                self.assertTrue(system.search(line) or str(self.prefix) in line, line)
        for library, table in (("libtile.so", "-D"), ("libtile_runtime.so", "-D"), ("libtile_runtime.a", "-g")):
            symbols = run("nm", table, "--defined-only", "-j", self.prefix / "lib" / library).split()
            self.assertIn("tile_entry_call", symbols)
            self.assertEqual([each for each in symbols if not each.startswith("tile_")], [])
            if "runtime" in library:
                self.assertLess((self.prefix / "lib" / library).stat().st_size, 10**6)

    def test_notices_and_no_path_of_the_build(self):
        notices = {each.stem for each in (self.prefix / "share/doc/tile/licenses").iterdir()}
        self.assertLessEqual({"llvm", "antlr", "zstd", "json", "libdevice"}, notices)
        for each in [*self.prefix.rglob("*.cmake"), *self.prefix.rglob("*.pc")]:
            self.assertNotIn(str(BUILD), each.read_text())


if __name__ == "__main__":
    unittest.main(argv=sys.argv[:1] + sys.argv[3:])
