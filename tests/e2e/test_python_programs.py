"""The Python examples, the manual's examples and the installed package all run."""

import re
import runpy
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import scipy.sparse.linalg

from harness import ROOT
from python_support import PACKAGE, environment, gpu_fixture, run_script  # noqa: F401

EXAMPLES = ROOT / "demos/examples"
SAXPY_OUTPUT = "y = 1, 3, 5, ..., 1999999\n"


def run(*command, **options):
    result = subprocess.run(command, capture_output=True, text=True, timeout=100, **options)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


def test_saxpy(daemon):
    assert run(sys.executable, EXAMPLES / "saxpy.py", env=environment(daemon)) == SAXPY_OUTPUT


def test_every_consumer_checks_every_round(daemon):
    printed = run(sys.executable, EXAMPLES / "producer_consumers.py", env=environment(daemon))
    assert sorted(printed.splitlines()) == [
        "the first consumer checked 20 frames",
        "the producer made 20 frames",
        "the second consumer checked 20 frames",
    ]


def test_conjugate_gradient(daemon):
    printed = run(sys.executable, EXAMPLES / "conjugate_gradient.py", "9", env=environment(daemon))
    residual = re.fullmatch(r"81 unknowns, \d+ steps, relative residual (.*)\n", printed)[1]
    assert float(residual) < 1e-10


def test_conjugate_gradient_agrees_with_scipy(gpu):
    example = runpy.run_path(EXAMPLES / "conjugate_gradient.py")
    line = scipy.sparse.diags_array([-1.0, 2.0, -1.0], offsets=[-1, 0, 1], shape=(17, 17))
    matrix = scipy.sparse.kronsum(line, line, format="csr")
    a, b = example["laplacian"](gpu, 17), np.sin(np.arange(17 * 17))
    assert np.array_equal(a.toarray().numpy(), matrix.toarray())
    x, steps = example["solve"](gpu, a, gpu.asarray(b))
    assert np.allclose(x.numpy(), scipy.sparse.linalg.spsolve(matrix, b), rtol=0, atol=1e-8)
    assert steps <= 100


def test_the_manuals_examples_print_what_they_say(daemon):
    blocks = re.findall(r"```python\n(.*?)```", (ROOT / "docs/python.md").read_text(), re.S)
    script = "\n".join(blocks)
    result = run_script(script, daemon)
    assert result.stderr == ""
    assert result.stdout.splitlines() == re.findall(r"print\(.*\)  # (.*)", script)


@pytest.mark.packaging
def test_the_package_installs_from_a_wheel_and_from_git(daemon, tmp_path):
    repository = tmp_path / "repository"
    ignored = shutil.ignore_patterns("__pycache__", ".*")
    shutil.copytree(PACKAGE, repository / "clients/python", ignore=ignored)
    git = ["git", "-C", repository, "-c", "user.name=Test", "-c", "user.email=test@example.org"]
    run(*git, "init")
    run(*git, "add", ".")
    run(*git, "-c", "commit.gpgsign=false", "commit", "-m", "Add the package")

    pip = [sys.executable, "-m", "pip", "--disable-pip-version-check"]
    offline = ["--no-deps", "--no-index", "--no-build-isolation"]
    run(*pip, "wheel", *offline, "--wheel-dir", tmp_path, repository / "clients/python")
    [wheel] = tmp_path.glob("grd-*-py3-none-any.whl")
    example = shutil.copy(EXAMPLES / "saxpy.py", tmp_path)
    sources = {"wheel": wheel, "git": f"git+file://{repository}#subdirectory=clients/python"}
    for name, source in sources.items():
        site = tmp_path / name
        run(*pip, "install", *offline, "--no-compile", "--target", site, source)
        assert (site / "grd/py.typed").exists()
        [metadata] = site.glob("grd-*/METADATA")
        required = re.findall(r"Requires-Dist: (\w+)[^;\n]*(?:; (.*))?", metadata.read_text())
        assert required == [("numpy", ""), ("websockets", ""), ("pyspark", 'extra == "spark"')]
        options = {"env": {**daemon.environment(), "PYTHONPATH": str(site)}, "cwd": tmp_path}
        found = run(sys.executable, "-c", "import grd; print(grd.__file__)", **options)
        assert Path(found.strip()).is_relative_to(site)
        assert run(sys.executable, example, **options) == SAXPY_OUTPUT
