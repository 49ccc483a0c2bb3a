"""Writes the fuzzers' first inputs, all made by this project, into a folder for each target.

Usage: python -m tests.fuzz.seeds FOLDER
"""

import contextlib
import io
import itertools
import re
import struct
import sys
from collections import defaultdict
from pathlib import Path

import markeb
import numpy as np

from tests.exactness import operator_examples
from tests.harness.checking import NPUS
from tests.harness.graph import pack
from tests.harness.paths import DEMO, ROOT
from tests.harness.random_graphs import LAYERS, chain, random_graph
from tests.model_files import samples
from tests.tosa import programs
from tests.tosa.examples import EXAMPLES, example

MAX_SEED_BYTES = 6000
STREAM_REGION_BYTES = 1 << 14  # As in stream.cc.


def text_seeds():
    """The .ini files and graphs that the unit tests and the manual hold."""
    for path in sorted([*ROOT.glob("tests/unit/*/*.cc"), *ROOT.glob("docs/*.md")]):
        for match in re.finditer(r'R"\((.*?)\)"|```\w*\n(.*?)```', path.read_text(), re.DOTALL):
            text = match[1] or match[2] or ""
            if "[System_Config." in text or "[Memory_Mode." in text:
                yield "config", text.encode()
            elif "= input" in text:
                yield "ir", text.encode()


def tensor_seeds():
    model = markeb.Model(DEMO)
    for tensor, order, version in itertools.product(model.inputs + model.outputs, "CF", (1, 2, 3)):
        file = io.BytesIO()
        np.lib.format.write_array(file, np.zeros(tensor.shape, tensor.dtype, order), (version, 0))
        yield "tensor", file.getvalue()


def compiled_seeds(content, npu_number):
    program = markeb.compile(content, NPUS[npu_number], optimise="Size")
    yield "model", program.tflite
    with contextlib.suppress(markeb.UnsupportedError):
        yield "archive", program.artifact("model.npz")
    constants = program.artifact("constants.bin")
    for payload in program.command_streams if program.arena_bytes <= STREAM_REGION_BYTES else ():
        # The driver's header takes 32 bytes.
        yield "stream", struct.pack("<BH", npu_number, len(constants) // 16) + constants + payload[32:]


def source_models():
    graphs = [chain([name], seed) for name in LAYERS for seed in range(3)] + [random_graph(seed) for seed in range(60)]
    for kind, dtype in itertools.product(operator_examples.EXAMPLES, ("int8", "int16", "int32", "float32")):
        with contextlib.suppress(IndexError, TypeError, ValueError):  # The builder has no such form of it.
            graphs.append(operator_examples.example(kind, dtype))
    yield from (graph.to_bytes() for graph in graphs if graph)
    # Control flow, state, and operators that no kernel runs.
    models = [
        samples.network(),
        samples.branches(),
        samples.loop(),
        samples.counted_loop(3, 8),
        samples.resource_variable(),
    ]
    yield from map(pack, [*models, samples.sandwich("CUSTOM", custom=("Mine", b"abc"))])


def model_seeds():
    for number, content in enumerate(source_models()):
        if len(content) > MAX_SEED_BYTES:
            continue
        # The byte after the file chooses the options.
        yield from ((target, content + bytes([number % 256])) for target in ("model", "fields"))
        yield from compiled_seeds(content, number % len(NPUS))


def tosa_seeds():
    return (("tosa", example(name) + bytes([number])) for number, name in enumerate(EXAMPLES))


def pte_seeds():
    return (("pte", make(npu)) for make in programs.PROGRAMS for npu in programs.NPUS)


def main(folder):
    counts = defaultdict(int)
    for target, content in itertools.chain(text_seeds(), tensor_seeds(), model_seeds(), tosa_seeds(), pte_seeds()):
        (folder / target).mkdir(parents=True, exist_ok=True)
        (folder / target / str(counts[target])).write_bytes(content)
        counts[target] += 1
    print(dict(counts))


if __name__ == "__main__":
    main(Path(sys.argv[1]))
