"""The opt-in package that takes Vela's names. tests/hosts/test_python.py installs it."""

import sys

import markeb
import tomllib

from tests.harness import paths
from tests.harness.hosts import execute

PACKAGE = paths.PYTHON_PACKAGE / "as_vela"
NPU = "ethos-u55-128"
# The real Vela is installed here too, and the path comes first.
AS_VELA = {"PYTHONPATH": f"{PACKAGE}:{paths.PYTHON_PACKAGE}", "MARKEB_LIBRARY": paths.LIBRARY}


def test_velas_entry_points_compile_with_markeb(tmp_path):
    call = "import sys; from ethosu.vela import vela; sys.exit(vela.main(sys.argv[1:]))"
    for number, way in enumerate((["-c", call], ["-m", "ethosu.vela"])):
        flags = "--accelerator-config", NPU, "--output-dir", tmp_path / str(number)
        execute(sys.executable, *way, paths.DEMO, *flags, env=AS_VELA)
        assert (tmp_path / str(number) / "shapes_vela.tflite").read_bytes() == markeb.compile(paths.DEMO, NPU).tflite
    assert "absent" in execute(sys.executable, "-c", call, tmp_path / "absent.tflite", env=AS_VELA, status=1)


def test_a_plain_install_has_none_of_velas_names():
    plain, opt_in = (tomllib.loads((folder / "pyproject.toml").read_text()) for folder in (paths.ROOT, PACKAGE))
    assert plain["tool"]["scikit-build"]["wheel"]["packages"] == ["capi/python/markeb"]
    assert list(plain["project"]["scripts"]) == ["markeb"] and list(opt_in["project"]["scripts"]) == ["vela"]
