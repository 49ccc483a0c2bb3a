"""Each way to install the Python package gives the command and the module, away from the checkout."""

import sys

import pytest

from tests.harness import paths
from tests.harness.hosts import assert_same_bytes, execute, native_bytes

SCRIPT = """
import pathlib, sys
import markeb
assert (pathlib.Path(markeb.__file__).parent / "py.typed").exists() and "site-packages" in markeb.__file__
model, npu, output = sys.argv[1:]
program = markeb.compile(model, npu, optimise="Size")
assert markeb.verify(model, program, runs=1).verdict != markeb.Verdict.WRONG
pathlib.Path(output).write_bytes(program.tflite)
"""
# The wheel holds its own Abseil. The other two use the system's, as a user's would, and share their objects.
BUILD = {"MARKEB_CCACHE": "ON", "MARKEB_ABSEIL_SOURCE": None}
AWAY = {"MARKEB_LIBRARY": None, "PYTHONPATH": None}


@pytest.mark.parametrize("way", ["wheel", "folder", "git"])
def test_pip_install(way, tmp_path):
    wheel = max((paths.ROOT / "dist").glob("markeb-*.whl"))
    source = {"wheel": wheel, "folder": ".", "git": f"git+{paths.ROOT.as_uri()}"}[way]
    scripts = tmp_path / "venv" / "bin"
    execute(sys.executable, "-m", "venv", scripts.parent)
    execute(scripts / "pip", "install", source, cwd=paths.ROOT, env={**BUILD, **AWAY})

    assert_same_bytes([scripts / "python", "-c", SCRIPT], tmp_path, cwd=tmp_path, env=AWAY)
    flags = ["--accelerator-config=ethos-u55-128", "--optimise=Size"]
    execute(scripts / "markeb", paths.DEMO, *flags, cwd=tmp_path, env=AWAY)
    (output,) = tmp_path.glob("output/*.tflite")
    assert output.read_bytes() == native_bytes(paths.DEMO, "ethos-u55-128")

    execute(scripts / "python", "-c", "import ethosu", env=AWAY, status=1)
    assert not (scripts / "vela").exists()
    execute(scripts / "pip", "install", paths.PYTHON_PACKAGE / "as_vela", env=AWAY)
    execute(scripts / "vela", paths.DEMO, *flags, "--output-dir=vela", cwd=tmp_path, env=AWAY)
    assert (tmp_path / "vela" / output.name).read_bytes() == output.read_bytes()
    execute(scripts / "python", "-c", "from ethosu.vela.vela import main; main(['--version'])", env=AWAY)
