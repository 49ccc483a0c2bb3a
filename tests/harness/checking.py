"""Compiling a model, running it in the simulator and comparing it with the oracle."""

import markeb
import numpy as np

from tests.harness.graph import Graph
from tests.harness.hazards import logged_hazards
from tests.harness.optimiser import optimiser_failure
from tests.harness.oracle import Oracle, random_inputs

U55_NPUS = tuple(f"ethos-{name}" for name in ("u55-32", "u55-64", "u55-128", "u55-256", "u65-256", "u65-512"))
U85_NPUS = tuple(f"ethos-u85-{macs}" for macs in (128, 256, 512, 1024, 2048))
NPUS = U55_NPUS + U85_NPUS
MEMORY_MODES = ("Shared_Sram", "Sram_Only", "Dedicated_Sram")


def memory_settings(npu, mode):
    """Keyword arguments for markeb.compile, with a system that suits the memory mode."""
    if mode != "Dedicated_Sram":
        return {"npu": npu, "memory_mode": mode}
    system = {"system_config": "Ethos_U65_Mid_End"} if "u55" in npu else {}
    return {"npu": npu, "memory_mode": "Dedicated_Sram_384KB", **system}


def difference(actual, expected):
    """None if the two arrays are equal, else what differs."""
    if actual.size != expected.size:
        return f"shape {actual.shape}, expected {expected.shape}"
    actual = actual.reshape(expected.shape)
    wrong = (actual != expected) & ~((actual != actual) & (expected != expected))
    if not wrong.any():
        return None
    first = tuple(np.argwhere(wrong)[0].tolist())
    largest = np.abs(actual.astype(float) - expected.astype(float)).max()
    return (
        f"{wrong.sum()} of {wrong.size} differ, by up to {largest:g}; at {first}, {actual[first]} for {expected[first]}"
    )


def find_fault(content, settings, inferences, expected):
    """None if the compiled model gives the `expected` outputs for each list of inputs in turn, without a hazard.

    A failure of the optimiser is a fault too.
    """
    try:
        program = markeb.compile(content, **settings)
        if failure := optimiser_failure(program):
            return f"unoptimised: {failure}"
        runner = markeb.Runner(program, fully_connected_rounding=settings.get("fully_connected_rounding"))
        for run, (inputs, outputs) in enumerate(zip(inferences, expected, strict=True)):
            with logged_hazards() as hazards:
                actual = runner.run(list(inputs))
            if hazards:
                return f"hazard: {hazards[0]}"
            for index, pair in enumerate(zip(actual, outputs, strict=True)):
                if text := difference(*pair):
                    return f"wrong: inference {run}, output {index}: {text}"
    except markeb.Error as error:
        return f"{type(error).__name__}: {error}"
    return None


def reference_values(graph, settings, seed=0):
    """For each inference, the value of every tensor. A graph with state gets two."""
    rng = np.random.default_rng(seed)
    oracle = Oracle(graph, ["FULLY_CONNECTED"] if settings.get("fully_connected_rounding") == "litert" else [])
    return [oracle.run(random_inputs(graph, rng)) for _ in range(1 + any(t.variable for t in graph.tensors()))]


def find_graph_fault(graph, settings, values):
    inferences = [[run[tensor] for tensor in graph.inputs] for run in values]
    return find_fault(graph.to_bytes(), settings, inferences, [[run[t] for t in graph.outputs] for run in values])


def assert_exact(graph, **settings):
    fault = find_graph_fault(graph, settings, reference_values(graph, settings))
    assert fault is None, f"{fault}\n{settings}\n{graph}"


def _part(operators, outputs):
    """The graph that computes `outputs` with `operators`. What they no longer compute becomes an input."""
    needed, kept = dict.fromkeys(outputs), []
    for op in reversed(operators):
        if any(tensor in needed for tensor in op.outputs):
            kept.insert(0, op)
            needed.update(dict.fromkeys(tensor for tensor in op.inputs if tensor is not None))
    computed = {tensor for op in kept for tensor in op.outputs}
    return Graph(kept, [t for t in needed if t not in computed and t.data is None and not t.variable], list(outputs))


def _smaller(graph, settings):
    for op in graph.operators:
        yield _part(graph.operators, op.outputs), settings
    for dropped in graph.outputs:
        yield _part(graph.operators, [t for t in graph.outputs if t is not dropped]), settings
    for dropped in graph.operators:
        others = [op for op in graph.operators if op is not dropped]
        computed = {tensor for op in others for tensor in op.outputs}
        for outputs in (graph.outputs, graph.outputs + dropped.inputs):
            yield _part(others, list(dict.fromkeys(t for t in outputs if t in computed))), settings
    for key in sorted(settings.keys() - {"npu", "allow_over_budget", "system_config", "fully_connected_rounding"}):
        yield graph, {name: value for name, value in settings.items() if name != key}


def shrink(graph, settings, values, find=find_graph_fault):
    """The smallest part of a failing graph, and the fewest settings, that still fail in the same way.

    A part's inputs get the values that they had in the whole, so `values` stays the right answer.
    """

    def size(graph, settings):
        return len(graph.operators), len(graph.outputs), len(settings)

    fault = find(graph, settings, values)
    while True:
        for part, fewer in _smaller(graph, settings):
            if part.operators and size(part, fewer) < size(graph, settings):
                found = find(part, fewer, values)
                if found and found.split(":")[0] == fault.split(":")[0]:
                    graph, settings, fault = part, fewer, found
                    break
        else:
            return graph, settings, fault


def outputs_agree(verification):
    """Whether `verify` found nothing wrong in runs that were too few for the inner layers."""
    return verification["verdict"] == "exact" or "the inner layers were not compared" in verification["message"]
