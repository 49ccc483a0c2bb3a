"""Building and running firmware for the emulated Corstone-300."""

import subprocess
from pathlib import Path

from tests.harness import paths
from tests.harness.builder import Builder
from tests.product.common import execute, save

FIRMWARE = Path(__file__).parent / "firmware"
BOARD = paths.ROOT / "examples" / "corstone300"
FAMILIES = ["ethos-u55-128", "ethos-u65-256", "ethos-u85-256"]
WRAP_DRIVER = "-Wl,--wrap=ethosu_invoke_v3"
PASSED, SETUP, CACHES, ORDERING = range(4)


def four_layers():
    b = Builder(1)
    x = b.input((1, 12, 12, 8))
    for depth in (16, 24, 16, 8):
        x = b.conv(x, depth, (3, 3))
    return b.finish(x)


def link_firmware(elf, *arguments):
    execute(
        "arm-none-eabi-gcc",
        *("-mcpu=cortex-m55", "-mthumb", "-mfloat-abi=hard", "-Os", "-Wall", "-Wextra", "-Werror"),
        *(f"-I{folder}" for folder in (BOARD, BOARD / "driver", elf.parent)),
        *(
            f"-T{BOARD / 'link.ld'}",
            "-nostartfiles",
            "--specs=rdimon.specs",
            BOARD / "board.c",
            BOARD / "driver/driver.c",
        ),
        *arguments,
        *("-o", elf),
    )
    return elf


def build_scenarios(folder, npu, *flags):
    """Beside the ELF file is the compile's report."""
    folder.mkdir(exist_ok=True)
    model = save(four_layers(), folder / "net.tflite")
    settings = ["--accelerator-config", npu, "--memory-mode=Shared_Sram", "--emit=bare,selftest,json", *flags]
    execute(paths.CLI, model, "--output-dir", folder, *settings)
    sources = [FIRMWARE / "scenarios.c", FIRMWARE / "faulty_npu.c", *folder.glob("*.c")]
    return link_firmware(folder / "scenarios.elf", WRAP_DRIVER, "-Wl,--wrap=_Exit", *sources)


def emulator_command(elf, npu, *arguments):
    return [str(word) for word in (paths.CLI, "emulate", elf, "--accelerator-config", npu, *arguments)]


def emulate(elf, npu, *arguments, **settings):
    command = emulator_command(elf, npu, "--memory-mode=Shared_Sram", "--timeout=60", *arguments)
    settings = {"input": "", **settings}
    return subprocess.run(command, capture_output=True, text=True, timeout=120, check=False, **settings)
