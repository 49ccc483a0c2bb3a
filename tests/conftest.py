"""Options and fixtures for all the Python tests. docs/testing.md describes them."""

import subprocess

import pytest

from tests.harness import optimiser, paths
from tests.harness.vela import run_vela


def pytest_addoption(parser):
    parser.addoption("--long", action="store_true", help="run every combination, not a sample")


def pytest_collection_modifyitems(config, items):
    if not config.getoption("--long"):
        config.hook.pytest_deselected(items=[item for item in items if item.get_closest_marker("long")])
        items[:] = [item for item in items if not item.get_closest_marker("long")]


@pytest.fixture(autouse=True)
def optimiser_succeeds(caplog):
    yield
    assert not [record for record in caplog.get_records("call") if record.getMessage().startswith(optimiser.WARNING)]


@pytest.fixture(scope="session")
def long(request):
    return request.config.getoption("--long")


@pytest.fixture(scope="session")
def shared():
    """The folder of other people's models and streams, beside the checkout."""
    if not paths.SHARED.is_dir():
        pytest.skip(paths.NO_SHARED)
    return paths.SHARED


@pytest.fixture(scope="session")
def cli():
    """Runs the built `markeb` and returns the finished process. It must exit with `status`, unless that is None."""
    assert paths.CLI.exists(), f"{paths.CLI} is not built; build it, or set MARKEB_BUILD_DIR"

    def run(*arguments, status=0, **settings):
        settings = {"capture_output": True, "encoding": "utf-8", "errors": "replace", "timeout": 300, **settings}
        process = subprocess.run([paths.CLI, *map(str, arguments)], **settings)
        assert status in (None, process.returncode), f"exit {process.returncode}\n{process.stdout}\n{process.stderr}"
        return process

    return run


@pytest.fixture(scope="session")
def vela():
    return run_vela
