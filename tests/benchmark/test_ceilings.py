"""No model's bytes or cycles grow unnoticed. After a deliberate change: python -m tests.benchmark --write-ceilings"""

import pytest

from tests.benchmark import ceilings
from tests.benchmark.runner import Runner
from tests.benchmark.settings import SETTINGS
from tests.harness import paths

CEILINGS = ceilings.load()


@pytest.mark.parametrize(("setting_name", "model"), CEILINGS)
def test_a_model_stays_under_its_ceilings(setting_name, model, shared, tmp_path):
    setting = next(setting for setting in SETTINGS if setting.name == setting_name)
    result = Runner(str(paths.CLI), tmp_path).run_markeb(shared / "models" / f"{model}.tflite", setting)
    limits = CEILINGS[setting_name, model]
    assert {key: (getattr(result, key), limit) for key, limit in limits.items() if getattr(result, key) > limit} == {}
