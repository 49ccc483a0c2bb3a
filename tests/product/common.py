"""Small models and helpers for the tests of the command line and its outputs."""

import json
import subprocess

import numpy as np

from tests.harness import graph as graphs
from tests.harness import paths
from tests.harness.builder import Builder
from tests.harness.oracle import Oracle, random_inputs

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
