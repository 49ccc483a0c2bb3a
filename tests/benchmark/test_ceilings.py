"""No model's bytes or cycles grow unnoticed. After a deliberate change: python -m tests.benchmark --write-ceilings"""

import pytest

from tests.benchmark import ceilings, generated
from tests.benchmark.runner import Runner
from tests.benchmark.settings import SETTINGS
from tests.harness import paths

CEILINGS = ceilings.load()


def excesses(result, limits):
    return {key: (getattr(result, key), limit) for key, limit in limits.items() if getattr(result, key) > limit}


@pytest.mark.parametrize(("setting_name", "model"), CEILINGS)
def test_a_model_stays_under_its_ceilings(setting_name, model, shared, tmp_path):
    setting = next(setting for setting in SETTINGS if setting.name == setting_name)
    result = Runner(str(paths.CLI), tmp_path).run_markeb(shared / "models" / f"{model}.tflite", setting)
    assert excesses(result, CEILINGS[setting_name, model]) == {}
    assert 0 < result.floor <= result.arena


@pytest.mark.parametrize("network", generated.NETWORKS)
@pytest.mark.parametrize("setting_name", generated.SETTING_NAMES)
def test_a_generated_network_stays_under_its_ceilings(setting_name, network, tmp_path):
    limits = ceilings.load(generated.PATH)[setting_name, network]
    assert excesses(generated.measure(setting_name, network, tmp_path), limits) == {}
