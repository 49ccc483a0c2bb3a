"""The demo, the real models and the hard cases are exact and hazard-free, on their inner tensors too."""

import itertools
import zlib

import numpy as np
import pytest

from tests.harness import checking, paths
from tests.harness.graph import pack, read_graph, unpack
from tests.harness.oracle import random_inputs, run_file

GOALS = ("Size", "Performance")
FILES = [f"{folder}/{name}" for folder in ("models", "cases") for name in paths.shared_models(folder)]


def sampled_settings(name, count):
    """Each family of NPUs under each goal; the NPU and the memory mode rotate from one model to the next."""
    turn = zlib.crc32(name.encode())
    for n in range(count):
        family = checking.U85_NPUS if n % 4 in (2, 3) else checking.U55_NPUS
        npu = family[(turn + n // 4 * 2 + n % 2) % len(family)]
        mode = checking.MEMORY_MODES[(turn // 30 + n + n // 12) % 3]
        yield {**checking.memory_settings(npu, mode), "optimise": GOALS[n % 2]}


def all_settings():
    for npu, mode, goal in itertools.product(checking.NPUS, checking.MEMORY_MODES, GOALS):
        yield {**checking.memory_settings(npu, mode), "optimise": goal}


def check(content, settings):
    """Checks the model as it is, then with a few inner tensors as further outputs, then with all of them."""
    model = unpack(content)
    graph, tensors = read_graph(model)
    rng = np.random.default_rng(1)
    has_state = len(model.subgraphs) > 1 or any(tensor.variable for tensor in tensors)
    small = sum(tensor.size for tensor in tensors if tensor.data is None) < 1_000_000
    inferences = [random_inputs(graph, rng, smooth=n != 1) for n in range(3 if has_state else 1 + small)]
    values = run_file(content, inferences)

    # Only a custom operator's kernel knows its results' shapes, and a host callback needs buffers of the right size.
    for index in (tensors.index(tensor) for op in graph.operators if op.custom for tensor in op.outputs):
        model.subgraphs[0].tensors[index].shape = list(values[0][index].shape)
        content = pack(model)

    outputs = list(model.subgraphs[0].outputs)
    computed = {tensor for op in graph.operators for tensor in op.outputs}
    inner = [i for i, tensor in enumerate(tensors) if tensor in computed and i in values[0] and i not in outputs]
    # A few leave most cascades and fusions in place.
    few = rng.choice(inner, min(len(inner), 1 + len(inner) // 12), replace=False).tolist() if inner else []

    faults = []
    variants = [([], settings), (few, settings[::3]), (inner, settings[1::5] or settings[-1:])]
    for exposed, chosen in variants if inner else variants[:1]:
        model.subgraphs[0].outputs = outputs + exposed
        expected = [[run[i] for i in outputs + exposed] for run in values]
        variant = pack(model) if exposed else content
        for options in chosen:
            if fault := checking.find_fault(variant, options, inferences, expected):
                faults.append(f"{options}, with {len(exposed)} inner tensors: {fault}")
    assert not faults, "\n".join(faults)


def test_the_demo_network():
    check(paths.DEMO.read_bytes(), list(all_settings()))


@pytest.mark.parametrize("name", FILES)
def test_shared_model(shared, name, long):
    check((shared / f"{name}.tflite").read_bytes(), list(all_settings() if long else sampled_settings(name, 4)))
