"""What a release wrote or read must open in every later one. Each folder in stored/ is one release's, for good."""

from pathlib import Path

import markeb
import pytest

STORED = Path(__file__).with_name("stored")
COMPILED = sorted(STORED.glob("*/u[0-9]*"))


@pytest.mark.parametrize("path", COMPILED, ids=lambda path: f"{path.parent.name}/{path.name}")
def test_a_compiled_model_is_inspected_and_verified(path):
    assert path.name[:3] in markeb.inspect(path)["target"]["npu"]
    assert markeb.verify(path.with_name("source.tflite"), path, litert=False).exact


def test_a_configuration_keeps_its_meaning():
    folder = STORED / "1.0"
    settings = {"config": folder / "board.ini", "system_config": "Board", "memory_mode": "Tight"}
    target = markeb.compile(folder / "source.tflite", "ethos-u55-128", **settings).report["target"]
    assert (target["clock_hz"], target["arena_cache_size"]) == (400e6, 65536)
