import functools

import pytest

from tests.bringup.common import FIRMWARE, WRAP_DRIVER, four_layers, link_firmware
from tests.harness import paths
from tests.product.common import execute, save


@pytest.fixture(scope="session")
def scenarios(tmp_path_factory):
    """Gives scenarios.c, built for an NPU. Beside it is the compile's report. Each layer is one kernel or more."""

    @functools.cache
    def build(npu, *flags):
        folder = tmp_path_factory.mktemp(npu)
        model = save(four_layers(), folder / "net.tflite")
        settings = ["--accelerator-config", npu, "--memory-mode=Shared_Sram", "--emit=bare,selftest,json", *flags]
        execute(paths.CLI, model, "--output-dir", folder, *settings)
        sources = [FIRMWARE / "scenarios.c", FIRMWARE / "faulty_npu.c", *folder.glob("*.c")]
        return link_firmware(folder / "scenarios.elf", WRAP_DRIVER, *sources)

    return build
