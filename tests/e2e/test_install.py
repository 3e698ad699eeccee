"""`cmake --install` gives a tree that works from wherever it is moved to."""

import os
import shlex
import shutil
import subprocess

import pytest

import harness
from programs import SAXPY_OUTPUT, run

BUILD = harness.BIN.parent
CACHE = BUILD / "CMakeCache.txt"

pytestmark = pytest.mark.skipif(not CACHE.exists(), reason="needs a build folder")


def output_of(*command, **variables):
    result = subprocess.run(
        command, env={**os.environ, **variables}, capture_output=True, text=True, timeout=100
    )
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


def sanitizer_flags():
    """What a program needs to link this build's libgrd."""
    is_sanitized = "GRD_SANITIZE:BOOL=ON" in CACHE.read_text()
    return ["-fsanitize=address,undefined"] if is_sanitized else []


def files_of(folder):
    return {path.name for path in folder.rglob("*") if not path.is_dir()}


@pytest.fixture(scope="module")
def prefix(tmp_path_factory):
    folder = tmp_path_factory.mktemp("install")
    output_of("cmake", "--install", BUILD, "--prefix", folder / "first")
    return (folder / "first").rename(folder / "moved")


@pytest.fixture
def project(tmp_path):
    """The example, outside the checkout."""
    for name in ("saxpy.c", "CMakeLists.txt"):
        shutil.copy(harness.ROOT / "demos/examples" / name, tmp_path)
    return tmp_path


def assert_runs(program, daemon, prefix, is_static):
    assert run(program, daemon=daemon).stdout == SAXPY_OUTPUT
    libraries = output_of("ldd", program)
    assert "libgrd" not in libraries if is_static else f"libgrd.so.1 => {prefix}/" in libraries


@pytest.mark.parametrize("is_static", [False, True], ids=["shared", "static"])
def test_the_example_builds_with_pkg_config(prefix, project, daemon, is_static):
    [description] = prefix.rglob("grd.pc")

    def ask(*options):
        path = str(description.parent)
        return shlex.split(output_of("pkg-config", *options, "grd", PKG_CONFIG_PATH=path))

    if is_static:
        libraries = [
            "-l:libgrd.a" if flag == "-lgrd" else flag for flag in ask("--static", "--libs")
        ]
    else:
        libraries = [*ask("--libs"), f"-Wl,-rpath,{ask('--variable=libdir')[0]}"]
    flags = ["-std=c11", "-Wall", "-Wextra", "-pedantic", "-Werror", *sanitizer_flags()]
    program = project / "saxpy"
    output_of("cc", *flags, *ask("--cflags"), project / "saxpy.c", *libraries, "-o", program)
    assert_runs(program, daemon, prefix, is_static)
    assert ask("--modversion") == run("grctl", "--version").stdout.split()[1:]


@pytest.mark.parametrize("target", ["grd::grd", "grd::grd_static"])
def test_the_example_builds_with_cmake(prefix, project, daemon, target):
    lists = project / "CMakeLists.txt"
    lists.write_text(lists.read_text().replace("PRIVATE grd::grd", f"PRIVATE {target}"))
    options = [f"-DCMAKE_PREFIX_PATH={prefix}", f"-DCMAKE_C_FLAGS={' '.join(sanitizer_flags())}"]
    output_of("cmake", "-S", project, "-B", project / "build", "-G", "Ninja", *options)
    output_of("cmake", "--build", project / "build")
    assert_runs(project / "build/saxpy", daemon, prefix, target.endswith("static"))


def test_the_header_serves_cplusplus(prefix):
    output_of("c++", "-fsyntax-only", "-Wall", "-Werror", "-x", "c++", prefix / "include/grd.h")


def test_the_programs_run_from_the_prefix(prefix, start_daemon, monkeypatch):
    monkeypatch.setattr(harness, "BIN", prefix / "bin")
    daemon = start_daemon()
    assert os.readlink(f"/proc/{daemon.process.pid}/exe") == str(prefix / "bin/grd")
    assert f"pid {daemon.process.pid}," in run(prefix / "bin/grctl", daemon=daemon).stdout
    assert run("saxpy", daemon=daemon).stdout == SAXPY_OUTPUT
    for program in ("grd", "grctl"):
        assert str(BUILD) not in output_of("ldd", prefix / "bin" / program)


def test_the_components_divide_the_whole(prefix, tmp_path):
    parts = {}
    for name in ("programs", "library", "development", "service"):
        output_of("cmake", "--install", BUILD, "--prefix", tmp_path / name, "--component", name)
        parts[name] = files_of(tmp_path / name)
    assert parts["programs"] == {"grd", "grctl"}
    assert parts["library"] == {"libgrd.so.1"}
    assert {"grd.service", "grctl.1"} <= parts["service"]
    rest = files_of(prefix) - parts["programs"] - parts["library"]
    assert parts["development"] == rest - parts["service"]
    assert parts["service"] == rest - parts["development"]
