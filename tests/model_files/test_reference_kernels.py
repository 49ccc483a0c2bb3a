"""The reference kernels, which `run` and `verify` trust, against the real TFLite Micro and LiteRT on every tensor."""

import markeb
import numpy as np
import pytest

from tests.exactness.operator_examples import FUNCTIONS, whole_range
from tests.harness import paths
from tests.harness.graph import kind_of, pack, read_graph, unpack
from tests.harness.oracle import NoReference, Oracle, random_inputs, run_file
from tests.harness.random_graphs import LAYERS, chain

# Between them these have every kind of state, and the operators that the generated graphs lack.
QUICK_MODELS = {"keyword_svdf_int8", "mnist_lstm_int8", "wakeword_okay_nabu_int8", "mlperf_resnet8_float"}


def differences(actual, expected):
    """Floats may differ in their last bits, as they do between hosts."""
    if expected.dtype.kind == "f":
        return np.count_nonzero(~np.isclose(actual.ravel(), expected.ravel(), rtol=1e-5, atol=1e-6, equal_nan=True))
    return np.count_nonzero(actual.ravel() != expected.ravel())


def check_layer(name, seed, litert_rounding=False):
    """Returns whether there was anything to compare with."""
    graph = chain([name], seed)
    graph.outputs = [tensor for op in graph.operators for tensor in op.outputs]
    oracle = Oracle(graph, litert_kinds=["FULLY_CONNECTED"] * litert_rounding)
    options = {"fully_connected_rounding": "litert"} if litert_rounding else {}
    runner = markeb.Runner(graph.to_bytes(), litert=False, **options)
    rng = np.random.default_rng(seed)
    for smooth in (False, True):
        inputs = random_inputs(graph, rng, smooth)
        try:
            expected = oracle.run(inputs)
        except NoReference:
            return False
        for tensor, actual in zip(graph.outputs, runner.run(inputs), strict=True):
            wrong = differences(actual, expected[tensor])
            assert wrong == 0, f"seed {seed}: {wrong} wrong in {tensor} of\n{graph}"
    return True


@pytest.mark.parametrize("name", LAYERS)
def test_each_operator(name, long):
    assert sum(check_layer(name, seed) for seed in range(200 if long else 6)) > 0


def test_litert_rounding(long):
    assert sum(check_layer("fully_connected", seed, litert_rounding=True) for seed in range(200 if long else 10)) > 0


@pytest.mark.parametrize("name", FUNCTIONS)
def test_every_value_of_a_function(name, long):
    for dtype in FUNCTIONS[name][1]:
        for seed in range(20 if long else 1):
            graph, values = whole_range(name, dtype, seed)
            (actual,) = markeb.run(graph.to_bytes(), [values], litert=False)
            wrong = differences(actual, Oracle(graph).run([values])[graph.outputs[0]])
            assert wrong == 0, f"seed {seed}: {wrong} wrong in\n{graph}"


def shared_files():
    for folder in ("models", "cases"):
        for name in paths.shared_models(folder):
            yield pytest.param(folder, name, marks=[] if name in QUICK_MODELS else [pytest.mark.long])


@pytest.mark.parametrize(("folder", "name"), list(shared_files()))
def test_every_tensor_of_a_model(shared, folder, name):
    content = (shared / folder / f"{name}.tflite").read_bytes()
    model = unpack(content)
    subgraph = model.subgraphs[0]
    graph, tensors = read_graph(model)
    rng = np.random.default_rng(1)
    inferences = [random_inputs(graph, rng, smooth) for smooth in (True, False)]
    expected = run_file(content, inferences)

    # The one custom operator in these models ends its model.
    subgraph.operators = [op for op in subgraph.operators if kind_of(model, op) != "CUSTOM"]
    # Shape arithmetic stays hidden, so that it still folds.
    has_shapes = any(op.kind == "SHAPE" for op in graph.operators)
    watched = [
        (kind_of(model, op), index)
        for op in subgraph.operators
        for index in (op.outputs if op.outputs is not None else ())
        if tensors[index].dtype is not None and not (has_shapes and tensors[index].dtype == np.int32)
    ]
    subgraph.outputs = [index for _, index in watched]
    model.signatureDefs = None
    runner = markeb.Runner(pack(model), litert=False)
    for inputs, values in zip(inferences, expected, strict=True):
        for (kind, index), actual in zip(watched, runner.run(inputs), strict=True):
            wrong = differences(actual, values[index])
            assert wrong == 0, f"{wrong} wrong in tensor {index} ({tensors[index]}), the output of a {kind}"
