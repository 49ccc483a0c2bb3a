"""Small models and helpers for the tests of the command line and its outputs."""

import json
import subprocess
from pathlib import Path

import numpy as np

from tests.harness import graph as graphs
from tests.harness import paths
from tests.harness.builder import Builder
from tests.harness.oracle import Oracle, random_inputs

FIRMWARE = Path(__file__).parent / "firmware"
CORTEX_M55 = ["-mcpu=cortex-m55", "-mthumb", "-mfloat-abi=hard", "-Os", "-ffreestanding"]
C_FLAGS = ["-Wall", "-Wextra", "-Werror", "-pedantic"]
LINK_MARKEB = [
    f"-I{paths.ROOT / 'include'}",
    f"-L{paths.LIBRARY.parent}",
    "-lmarkeb",
    f"-Wl,-rpath,{paths.LIBRARY.parent}",
]


def execute(*command, status=0, **settings):
    process = subprocess.run(list(map(str, command)), capture_output=True, text=True, timeout=300, **settings)
    assert process.returncode == status, f"exit {process.returncode}\n{process.stdout}\n{process.stderr}"
    return process.stdout + process.stderr


def compile_report(cli, model, folder, *flags):
    return json.loads(cli(model, "--output-dir", folder, "--json", *flags).stdout)


def two_in_two_out():
    """Wholly on the NPU, with sizes that are no multiples of 16."""
    b = Builder(1)
    x, y = b.input((1, 9, 7, 3)), b.input((1, 9, 7, 5))
    total = b.binary("ADD", b.conv(x, 5, (3, 3)), y)
    return b.finish(b.pool("MAX_POOL_2D", total), b.conv(total, 2))


def with_state():
    b = Builder(2)
    return b.finish(b.lstm(b.input((1, 3, 8)), 6))


def across_the_cpu():
    b = Builder(3)
    return b.finish(b.conv(b.l2_normalise(b.conv(b.input((1, 8, 8, 4)), 8, (3, 3))), 4))


def camera(rows=37, seed=4):
    """Its rows are no multiple of a band, and have a size that is no multiple of 16."""
    b = Builder(seed)
    x = b.depthwise(b.conv(b.input((1, rows, 21, 3)), 16, (3, 3), (2, 2)))
    return b.finish(b.fully_connected(b.reduce("MEAN", b.unary("TANH", b.conv(x, 24, (3, 3), (2, 2))), [1, 2]), 5))


def dense(seed=5):
    b = Builder(seed)
    return b.finish(b.fully_connected(b.fully_connected(b.fully_connected(b.input((1, 96)), 64), 128), 10))


def with_float_edges():
    b = Builder(6)
    x = b.conv(b.quantize(b.input((1, 12, 10, 3), "float32"), "int8"), 8, (3, 3))
    return b.finish(b.dequantize(x), b.dequantize(b.pool("MAX_POOL_2D", x)))


def run_firmware(folder, main, source, given, *flags):
    """Builds generated C for a Cortex-M55, and runs it on the host with `main` and the simulated driver."""
    build = ["-std=c99", *C_FLAGS, f"-I{FIRMWARE}", f"-I{source.parent}", *flags]
    execute("arm-none-eabi-gcc", *CORTEX_M55, *build, "-c", source, "-o", folder / "m55.o")
    execute("cc", *build, FIRMWARE / main, FIRMWARE / "host_driver.c", source, *LINK_MARKEB, "-o", folder / "firmware")
    return subprocess.run([folder / "firmware"], input=given, capture_output=True, check=True, timeout=60).stdout


def save(graph, path):
    path.write_bytes(graph.to_bytes())
    return path


def demo_graph():
    return graphs.read_graph(graphs.unpack(paths.DEMO.read_bytes()))[0]


def reference_runs(graph, count):
    """`count` inferences in a row, as the bytes of all inputs and the bytes that TFLite Micro makes of them."""
    oracle, rng = Oracle(graph), np.random.default_rng(5)
    given, expected = b"", b""
    for _ in range(count):
        inputs = random_inputs(graph, rng, smooth=True)
        values = oracle.run(inputs)
        given += b"".join(array.tobytes() for array in inputs)
        expected += b"".join(values[tensor].tobytes() for tensor in graph.outputs)
    return given, expected
