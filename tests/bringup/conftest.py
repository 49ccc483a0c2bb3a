import functools

import pytest

from tests.bringup.common import build_scenarios


@pytest.fixture(scope="session")
def scenarios(tmp_path_factory):
    """Gives scenarios.c, built for an NPU with some flags."""
    return functools.cache(lambda npu, *flags: build_scenarios(tmp_path_factory.mktemp(npu), npu, *flags))
