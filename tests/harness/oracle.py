"""The right answer, from the real TFLite Micro and LiteRT packages.

Exact means bit for bit against TFLite Micro's kernels, and against LiteRT's reference kernels where Micro has none,
where it skips a rescale or a zero point, and for int16 RSQRT. Few models get that from one interpreter, so each
operator runs by itself.
"""

import ctypes
from dataclasses import replace

import numpy as np
from ai_edge_litert import interpreter as litert
from tflite_micro.python.tflite_micro import _runtime as micro

from tests.harness.graph import Graph, kind_of, pack, read_graph, unpack


class NoReference(Exception):
    """Neither package can run an operator, or its answer depends on the host."""


class _Micro:
    def __init__(self, content, arena_bytes, resource_variables=0):
        self._content = content  # The interpreter only borrows it.
        # The public class would first unpack the whole model in Python, which takes longer than running it.
        settings = micro.PythonInterpreterConfig.kAllocationRecording
        self._interpreter = micro.InterpreterWrapper(content, [], arena_bytes, resource_variables, settings, 0)

    def run(self, inputs, output_count):
        for index, value in enumerate(inputs):
            self._interpreter.SetInputTensor(value, index)
        if self._interpreter.Invoke() != 0:
            raise RuntimeError("TFLite Micro failed")
        return [self._interpreter.GetOutputTensor(index).copy() for index in range(output_count)]


class _LiteRt:
    def __init__(self, content):
        resolver = litert.OpResolverType.BUILTIN_REF
        self._interpreter = litert.Interpreter(model_content=content, experimental_op_resolver_type=resolver)
        self._interpreter.allocate_tensors()

    def output_shapes(self):
        return [tuple(detail["shape"].tolist()) for detail in self._interpreter.get_output_details()]

    def run(self, inputs, output_count):
        for detail, value in zip(self._interpreter.get_input_details(), inputs, strict=True):
            self._interpreter.set_tensor(detail["index"], value)
        self._interpreter.invoke()
        return [self._interpreter.get_tensor(d["index"]) for d in self._interpreter.get_output_details()[:output_count]]


_REFUSALS = (RuntimeError, ValueError)
_MICRO_UINT8 = {"QUANTIZE", "DEQUANTIZE"}


def _follows_litert(op):
    first, result = op.inputs[0], op.outputs[0]
    if op.kind == "RELU6":
        return (first.scales, first.zero_points) != (result.scales, result.zero_points)
    if op.kind == "RSQRT":
        return first.dtype == np.int16
    if op.kind == "TRANSPOSE_CONV" and op.inputs[2].dtype == np.int16:
        return any(bias is not None and bias.dtype == np.int32 for bias in op.inputs[3:])  # Micro reads it as int64.
    if op.kind == "SPACE_TO_BATCH_ND":
        return True  # Micro pads with the stored value 0, not the zero point, which breaks any dilated convolution.
    # Micro has almost no uint8 kernels, and some of its others would misread the bytes rather than refuse them.
    return op.kind not in _MICRO_UINT8 and any(t is not None and t.dtype == np.uint8 for t in op.inputs)


def _depends_on_host(op):
    """Whether the C library's expf, by misrounding a last bit, changes the table that LiteRT makes for an int16 EXP."""
    if op.kind != "EXP" or op.inputs[0].dtype != np.int16:
        return False
    expf = ctypes.CFUNCTYPE(ctypes.c_float, ctypes.c_float)(("expf", ctypes.CDLL(None)))
    (low, high), (least, most) = (np.float32(t.scales[0]) * np.float32([-32768, 32767]) for t in op.inputs + op.outputs)
    step = (high - low) / 512
    ends = low + np.arange(513, dtype=np.float32) * step
    arguments = np.concatenate([ends, ends[:-1] + step / 2])

    def table(values):
        values = values * (65536 / (most - least))
        samples = np.floor(values[:512] + np.float64(0.5)).astype(np.float32)
        error = np.floor((values[1:513] + samples) / 2 + np.float64(0.5)) - np.floor(values[513:] + np.float64(0.5))
        return np.minimum(samples - np.trunc(error / 2 + np.copysign(0.5, error)), 32767)

    with np.errstate(all="ignore"):
        hosts, exact = np.float32([expf(x) for x in arguments]), np.exp(arguments.astype(float)).astype(np.float32)
        return not np.array_equal(table(hosts), table(exact), equal_nan=True)


class _Step:
    """One operator as a model of its own."""

    def __init__(self, op, known, litert_kinds, infer_shapes):
        if _depends_on_host(op):
            raise NoReference("this host's expf is not correctly rounded where it matters")
        self.inputs = [t for t in dict.fromkeys(op.inputs) if t and known[t].data is None and not t.variable]
        self._graph = Graph([], [known[t] for t in self.inputs], [known[t] for t in op.outputs])
        operands = [t and known[t] for t in op.inputs]
        self._graph.operators.append(replace(op, inputs=operands, outputs=self._graph.outputs))
        self._content = self._graph.to_bytes()
        if infer_shapes:
            self._infer_shapes()
        self._untried = [self._in_litert]
        if op.kind not in litert_kinds and not _follows_litert(op):
            self._untried.insert(0, self._in_micro)
        self._interpreter = None

    def _infer_shapes(self):
        """Micro trusts the stored shapes, which may be stale."""
        try:
            shapes = _LiteRt(self._content).output_shapes()
        except _REFUSALS:
            return
        if shapes != [t.shape for t in self._graph.outputs]:
            for tensor, shape in zip(self._graph.outputs, shapes, strict=True):
                tensor.shape = shape
            self._content = self._graph.to_bytes()

    def _in_micro(self):
        return _Micro(self._content, 65536 + sum(16 * t.size for t in self._graph.tensors()))

    def _in_litert(self):
        return _LiteRt(self._content)

    def run(self, inputs):
        while True:
            try:
                self._interpreter = self._interpreter or self._untried.pop(0)()
                return self._interpreter.run(inputs, len(self._graph.outputs))
            except _REFUSALS as error:
                self._interpreter = None
                if not self._untried:
                    raise NoReference(f"{self._graph}\n{error}") from error


class Oracle:
    """Runs a Graph, keeping its variables from one inference to the next."""

    def __init__(self, graph, litert_kinds=(), infer_shapes=False):
        self._graph = graph
        self._settings = litert_kinds, infer_shapes
        self._steps = {}
        # Each tensor with its true shape, and with its data if shape arithmetic makes it a constant.
        self._known = {tensor: replace(tensor) for tensor in graph.tensors()}

    def run(self, inputs):
        """The value of every tensor."""
        values = {t: t.data for t in self._known if t.data is not None}
        values.update(zip(self._graph.inputs, inputs, strict=True))
        for op in self._graph.operators:
            if op not in self._steps:
                self._steps[op] = _Step(op, self._known, *self._settings)
            step = self._steps[op]
            for tensor, value in zip(op.outputs, step.run([values[t] for t in step.inputs]), strict=True):
                values[tensor] = value
                if op.kind == "SHAPE" or not step.inputs:
                    self._known[tensor] = replace(tensor, shape=value.shape, data=value)
        return values


def run_file(content, inferences):
    """For each list of inputs in turn, the values of a model's tensors by index, constants aside."""
    model = unpack(content)
    graph, tensors = read_graph(model)
    handles = sum(kind_of(model, op) == "VAR_HANDLE" for op in model.subgraphs[0].operators or ())
    if len(model.subgraphs) == 1 and not handles:
        oracle = Oracle(graph, infer_shapes=True)
        results = [oracle.run(inputs) for inputs in inferences]
        return [{i: values[t] for i, t in enumerate(tensors) if t in values} for values in results]

    # Operators that share state or call subgraphs cannot be taken apart.
    computed = {t for op in graph.operators for t in op.outputs if t.dtype is not None} | set(graph.outputs)
    indices = model.subgraphs[0].outputs = [i for i, tensor in enumerate(tensors) if tensor in computed]
    interpreter = _Micro(pack(model), (1 << 20) + sum(16 * t.size for t in tensors), handles)
    return [dict(zip(indices, interpreter.run(inputs, len(indices)), strict=True)) for inputs in inferences]


def random_inputs(graph, rng, smooth=False):
    """Noise over each input's whole range; or slow waves, which a trained network does not average away."""
    inputs = []
    for tensor in graph.inputs:
        unit = rng.random(tensor.shape)
        if smooth:
            phases = sum(axis * rng.uniform(0.02, 0.6) for axis in np.indices(tensor.shape, sparse=True))
            unit = 0.5 + 0.4 * np.sin(phases) + 0.2 * (unit - 0.5)
        inputs.append(np.asarray(_spread(unit, tensor, graph)).astype(tensor.dtype))
    return inputs


def _spread(unit, tensor, graph):
    if tensor.dtype == bool:
        return unit < 0.5
    if tensor.dtype.kind == "f":
        quantised = [op.outputs[0] for op in graph.operators if op.kind == "QUANTIZE" and op.inputs[0] is tensor]
        if not quantised:
            return 2 * unit - 1
        return (_spread(unit, quantised[0], graph) - quantised[0].zero_points[0]) * quantised[0].scales[0]
    low, high = (np.iinfo(tensor.dtype).min, np.iinfo(tensor.dtype).max) if tensor.dtype.itemsize < 4 else (-999, 999)
    return np.floor(low + unit * (high - low + 1))
