"""A TFLite subgraph as plain objects, to and from bytes."""

from dataclasses import dataclass, field

import flatbuffers
import numpy as np
from ai_edge_litert import schema_py_generated as schema

_TYPE_NAMES = ("int8", "uint8", "int16", "uint16", "int32", "uint32", "int64", "float16", "float32", "float64", "bool")
_TYPE_CODES = {np.dtype(name): getattr(schema.TensorType, name.upper()) for name in _TYPE_NAMES}
_TYPES = {code: dtype for dtype, code in _TYPE_CODES.items()}
_KINDS = {code: name for name, code in vars(schema.BuiltinOperator).items() if name.isupper()}


@dataclass(eq=False)
class Tensor:
    shape: tuple
    dtype: np.dtype
    scales: tuple = ()
    zero_points: tuple = ()
    axis: int = 0  # Of the scales, if there are several.
    data: np.ndarray | None = None
    variable: bool = False

    @property
    def size(self):
        return int(np.prod(self.shape))

    def __str__(self):
        text = f"{self.dtype}{list(self.shape)}"
        if self.scales:
            text += f" scale={self.scales[0]:.6g}{',...' * (len(self.scales) > 1)} zero={self.zero_points[0]}"
        if self.data is not None:
            text += f" = {self.data.tolist()}" if self.size <= 12 else " const"
        return text


@dataclass(eq=False)
class Operator:
    kind: str  # Such as "CONV_2D".
    inputs: list  # None stands for an omitted input.
    outputs: list
    options: object = None  # One of the schema's ...OptionsT.
    intermediates: list = field(default_factory=list)
    custom: tuple | None = None  # The code and the options of a CUSTOM operator.


@dataclass
class Graph:
    operators: list
    inputs: list
    outputs: list

    def tensors(self):
        used = [t for op in self.operators for t in (*op.inputs, *op.outputs, *op.intermediates) if t is not None]
        return list(dict.fromkeys([*self.inputs, *used, *self.outputs]))

    def to_bytes(self):
        index = {tensor: i for i, tensor in enumerate(self.tensors())}
        model = schema.ModelT(version=3, buffers=[schema.BufferT()])
        subgraph = schema.SubGraphT(inputs=[index[t] for t in self.inputs], outputs=[index[t] for t in self.outputs])
        subgraph.tensors = [_write_tensor(tensor, f"t{i}", model) for tensor, i in index.items()]
        codes = {}
        subgraph.operators = [_write_operator(op, index, codes) for op in self.operators]
        model.operatorCodes = [
            schema.OperatorCodeT(deprecatedBuiltinCode=min(code, 127), builtinCode=code, customCode=custom)
            for code, custom in codes
        ]
        model.subgraphs = [subgraph]
        return pack(model)

    def __str__(self):
        names = {tensor: f"t{i}" for i, tensor in enumerate(self.tensors())}
        lines = [f"{names[t]}: {t} = input" for t in self.inputs]
        for op in self.operators:
            operands = ", ".join(str(t) if t is None or t.data is not None else names[t] for t in op.inputs)
            results = ", ".join(f"{names[t]}: {t}" for t in op.outputs)
            settings = {key: value for key, value in vars(op.options).items() if np.any(value)} if op.options else ""
            lines.append(f"{results} = {op.kind}({operands}) {settings or ''}")
        return "\n".join([*lines, "outputs " + ", ".join(names[t] for t in self.outputs)])


def unpack(content):
    return schema.ModelT.InitFromPackedBuf(content, 0)


def pack(model):
    builder = flatbuffers.Builder(1024)
    builder.Finish(model.Pack(builder), b"TFL3")
    return bytes(builder.Output())


def kind_of(model, operator):
    code = model.operatorCodes[operator.opcodeIndex]
    return _KINDS[max(code.builtinCode, code.deprecatedBuiltinCode)]


def cpu_operators(content):
    """The kinds of all operators in a file that are not `ethos-u`."""
    model = unpack(content)
    operators = [op for subgraph in model.subgraphs for op in subgraph.operators or ()]
    return [kind_of(model, op) for op in operators if model.operatorCodes[op.opcodeIndex].customCode != b"ethos-u"]


def read_graph(model):
    """The first subgraph of an unpacked model, and its tensors by index."""
    subgraph = model.subgraphs[0]
    tensors = [_read_tensor(tensor, model) for tensor in subgraph.tensors]

    def look_up(indices):
        return [] if indices is None else [tensors[i] if i >= 0 else None for i in indices]

    operators = []
    for op in subgraph.operators or ():
        code = model.operatorCodes[op.opcodeIndex].customCode
        operands = look_up(op.inputs), look_up(op.outputs), op.builtinOptions, look_up(op.intermediates)
        operators.append(Operator(kind_of(model, op), *operands, custom=(code, op.customOptions) if code else None))
    return Graph(operators, look_up(subgraph.inputs), look_up(subgraph.outputs)), tensors


def _read_tensor(source, model):
    shape = () if source.shape is None else tuple(source.shape.tolist())
    tensor = Tensor(shape, _TYPES.get(source.type), variable=bool(source.isVariable))
    if (quantisation := source.quantization) and quantisation.scale is not None:
        tensor.scales = tuple(quantisation.scale.tolist())
        tensor.zero_points = tuple(np.resize(quantisation.zeroPoint, len(tensor.scales)).tolist())
        # Old converters gave a bias its filter's axis.
        tensor.axis = quantisation.quantizedDimension if len(shape) > 1 else 0
    data = model.buffers[source.buffer].data
    if data is not None and len(data) > 0:
        tensor.data = np.frombuffer(bytes(data), tensor.dtype)[: tensor.size].reshape(shape)
    return tensor


def _write_tensor(tensor, name, model):
    result = schema.TensorT(np.array(tensor.shape, np.int32), _TYPE_CODES[tensor.dtype], 0, name)
    result.isVariable = tensor.variable
    if tensor.scales:
        result.quantization = schema.QuantizationParametersT(
            scale=np.array(tensor.scales, np.float32),
            zeroPoint=np.array(tensor.zero_points, np.int64),
            quantizedDimension=tensor.axis,
        )
    if tensor.data is not None:
        result.buffer = len(model.buffers)
        model.buffers.append(schema.BufferT(data=np.frombuffer(tensor.data.tobytes(), np.uint8)))
    return result


def _write_operator(op, index, codes):
    custom_code, custom_options = op.custom or (None, None)
    result = schema.OperatorT(
        opcodeIndex=codes.setdefault((getattr(schema.BuiltinOperator, op.kind), custom_code), len(codes)),
        inputs=[-1 if t is None else index[t] for t in op.inputs],
        outputs=[index[t] for t in op.outputs],
        intermediates=[index[t] for t in op.intermediates] or None,
        customOptions=custom_options,
    )
    if op.options is not None:
        result.builtinOptionsType = getattr(schema.BuiltinOptions, type(op.options).__name__.removesuffix("T"))
        result.builtinOptions = op.options
    return result
