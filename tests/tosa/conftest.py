import pytest

from tests.harness import optimiser


@pytest.fixture(autouse=True)
def optimiser_succeeds(caplog):
    yield
    assert not [record for record in caplog.get_records("call") if record.getMessage().startswith(optimiser.WARNING)]
