"""What the output file keeps, and that the real run-times take it."""

import re

import markeb
import numpy as np
import pytest
from ai_edge_litert import interpreter as litert
from ai_edge_litert import schema_py_generated as schema
from tflite_micro.python.tflite_micro import runtime as micro

from tests.harness import paths
from tests.harness.builder import Builder
from tests.harness.graph import cpu_operators, kind_of, pack, unpack
from tests.model_files import samples
from tests.model_files.samples import find

SOURCES = paths.ROOT / "lib/formats/tflite/file"
SCHEMA = re.sub(r"//.*", "", (SOURCES / "schema.fbs").read_text())
OPTION_UNIONS = {"FirstOptions": schema.BuiltinOptions, "SecondOptions": schema.BuiltinOptions2}


def recompiled(model, **options):
    return unpack(markeb.compile(pack(model), **options).tflite)


def plain(value):
    """One of the schema's objects as dictionaries and lists, to compare."""
    if hasattr(value, "Pack"):
        return {name: plain(field) for name, field in vars(value).items()}
    if isinstance(value, (list, np.ndarray)):
        return [plain(element) for element in value]
    return value


class FieldRecorder:
    """Stands in for a builder, to learn a table's fields from the published schema's own code."""

    def __getattr__(self, method):
        return lambda *arguments: setattr(self, "call", (method, *arguments))

    def fields_of(self, table):
        """Number, name, type and default of each."""
        for name in dir(schema):
            if name.startswith(f"{table}Add"):
                getattr(schema, name)(self, 0)
                method, number, _, default = self.call
                yield number, name.removeprefix(f"{table}Add"), method[len("Prepend") : -len("Slot")], default

    def element_bytes(self, table, field):
        start = getattr(schema, f"{table}Start{field}Vector", None)
        if start is None:
            return 1  # A string.
        start(self, 0)
        return self.call[1]


def declared(keyword):
    """The bodies of our schema's tables, unions or enums, by name."""
    return dict(re.findall(rf"{keyword} (\w+)[^{{]*{{(.*?)}}", SCHEMA, re.DOTALL))


def our_fields(table):
    """Name, type, default and the size of a vector's elements, for each field in order."""
    scalars = {"byte": "Int8", "ubyte": "Uint8", "ushort": "Uint16", "bool": "Bool", "int": "Int32", "uint": "Uint32"}
    scalars |= {"long": "Int64", "ulong": "Uint64", "float": "Float32"}
    for name, kind, default in re.findall(r"(\w+):(\S+?)(?: = (\S+?))?(?: \(deprecated\))?;", declared("table")[table]):
        name = name.title().replace("_", "")
        if kind in declared("union"):
            yield f"{name}Type", "Uint8", 0, 1
        size = np.dtype(scalars.get(kind.strip("[]"), "Uint32").lower()).itemsize if kind.startswith("[") else 1
        yield name, scalars.get(kind, "UOffsetTRelative"), int(default.replace("true", "1") or 0), size


def published_fields(table):
    """The same by field number, which leaves out the deprecated ones."""
    recorder = FieldRecorder()
    return {n: (name, *rest, recorder.element_bytes(table, name)) for n, name, *rest in recorder.fields_of(table)}


def option_tables(union):
    return {int(number): table for table, number in re.findall(r"(\w+) = (\d+)", declared("union")[union])}


def test_our_schema_has_the_published_fields():
    options = {table for union in OPTION_UNIONS for table in option_tables(union).values()}
    checked = 0
    for table in declared("table").keys() - options:
        ours = list(our_fields(table))
        for number, field in published_fields(table).items():
            if table != "Model" or number < len(ours):
                assert ours[number] == field, table
                checked += 1
    assert checked > 80
    for union in declared("union").keys() - OPTION_UNIONS.keys():
        numbers = [getattr(getattr(schema, union), member.strip()) for member in declared("union")[union].split(",")]
        assert numbers == list(range(1, len(numbers) + 1))


def numbered(enumeration):
    return [name for _, name in sorted((v, k) for k, v in vars(enumeration).items() if not k.startswith("_"))]


def test_the_operator_codes_are_the_published_ones():
    published = numbered(schema.BuiltinOperator)
    assert re.findall(r"\w+", declared("enum")["BuiltinName"]) == published
    members = re.findall(r"^  k(\w+),", (SOURCES / "builtin.h").read_text(), re.MULTILINE)
    assert [member.upper() for member in members] == [name.replace("_", "") for name in published[:162]]


@pytest.mark.parametrize("union", OPTION_UNIONS)
def test_the_option_tables_are_the_published_ones_but_for_their_names(union):
    ours = option_tables(union)
    published = {number: published_fields(table) for number, table in enumerate(numbered(OPTION_UNIONS[union]))}
    assert ours.keys() == {number for number, fields in published.items() if fields}
    for number, table in ours.items():
        fields = list(our_fields(table))
        assert len(fields) == max(published[number]) + 1, table
        assert all(fields[n][1:] == field[1:] for n, field in published[number].items()), table


def filled_options(table):
    """Options of this type with every field set."""
    options, recorder = getattr(schema, f"{table}T")(), FieldRecorder()
    for number, name, kind, _ in recorder.fields_of(table):
        is_string = kind == "UOffsetTRelative" and not hasattr(schema, f"{table}Start{name}Vector")
        value = f"text {number}".encode() if is_string else [1, 0, 1] if kind == "UOffsetTRelative" else number + 2
        setattr(options, name[0].lower() + name[1:], True if kind == "Bool" else value)
    return options


def test_every_type_of_options_is_kept():
    first, second = numbered(schema.BuiltinOptions), numbered(schema.BuiltinOptions2)
    model = samples.sandwich("STABLEHLO_ABS")
    operators, template = model.subgraphs[0].operators, find(model, "STABLEHLO_ABS")
    for number in range(1, len(first)):
        other = 1 + number % (len(second) - 1)
        op = schema.OperatorT(template.opcodeIndex, template.inputs, [], number, filled_options(first[number]))
        op.builtinOptions2Type, op.builtinOptions2 = other, filled_options(second[other])
        operators.append(op)

    def options(model):
        kept = [op for op in model.subgraphs[0].operators if kind_of(model, op) == "STABLEHLO_ABS"]
        return [plain([op.builtinOptionsType, op.builtinOptions, op.builtinOptions2]) for op in kept]

    assert options(recompiled(model)) == options(unpack(pack(model)))


def test_an_operator_and_options_that_are_newer_than_markeb_are_kept():
    model = samples.sandwich("STABLEHLO_ABS")
    op = find(model, "STABLEHLO_ABS")
    op.builtinOptionsType, op.builtinOptions = 250, samples.FutureOptions()
    vars(model.operatorCodes[op.opcodeIndex]).update(builtinCode=300, version=4)

    written = schema.Model.GetRootAs(markeb.compile(pack(model)).tflite)
    op = written.Subgraphs(0).Operators(1)
    code = written.OperatorCodes(op.OpcodeIndex())
    assert (code.BuiltinCode(), code.DeprecatedBuiltinCode(), code.Version()) == (300, 127, 4)
    assert op.BuiltinOptionsType() == 250
    assert samples.FutureOptions.read(op.BuiltinOptions()) == (1 << 50, b"from the future", [5, -6, 1 << 40])


def test_a_custom_operator_keeps_its_options_and_odd_tensors():
    model = samples.sandwich("CUSTOM", custom=("Mine", [1, 2, 3, 0, 255]))
    tensors, op = model.subgraphs[0].tensors, find(model, "CUSTOM")
    scales = next(i for i, tensor in enumerate(tensors) if tensor.buffer)
    indices = schema.DimensionMetadataT(1, 0, 1, schema.Int32VectorT([0, 2]), 3, schema.Uint8VectorT([1, 5]))
    sparse = schema.TensorT([1, 400], schema.TensorType.INT8, tensors[scales].buffer, "sparse")
    sparse.sparsity = schema.SparsityParametersT([0, 1], [], [schema.DimensionMetadataT(0, 1), indices])
    blockwise = schema.TensorT([4], schema.TensorType.INT4, tensors[scales].buffer, "blockwise")
    blockwise.quantization = schema.QuantizationParametersT([-1], [1], None, None, 2)
    blockwise.quantization.details = schema.BlockwiseQuantizationT(scales, -1, 32)
    tensors += [sparse, blockwise, schema.TensorT([], name="intermediate")]
    op.inputs, op.intermediates = [*op.inputs, -1, len(tensors) - 3, len(tensors) - 2], [len(tensors) - 1]

    written = recompiled(model)
    op, kept = find_custom(written), written.subgraphs[0].tensors
    assert op.customOptions.tolist() == [1, 2, 3, 0, 255]
    assert op.inputs[1] == -1 and kept[op.intermediates[0]].name == b"intermediate"
    assert plain(kept[op.inputs[2]].sparsity) == plain(sparse.sparsity)
    quantisation = kept[op.inputs[3]].quantization
    assert (quantisation.min, quantisation.details.blockSize) == ([-1], 32)
    assert kept[quantisation.details.scales].name == tensors[scales].name


def find_custom(model):
    return next(op for op in model.subgraphs[0].operators if model.operatorCodes[op.opcodeIndex].customCode == b"Mine")


def test_the_interface_signatures_and_metadata_are_kept_and_an_old_plan_is_not():
    b = Builder()
    x, unused, y = (b.input(samples.SHAPE) for _ in range(3))
    total = b.binary("SUB", y, x)
    model = unpack(b.finish(b.conv(total, 4), y, total).to_bytes())
    subgraph = model.subgraphs[0]
    subgraph.tensors[0].shapeSignature = [-1, *samples.SHAPE[1:]]
    maps = [[schema.TensorMapT(f"n{i}", i) for i in side[::-1]] for side in (subgraph.inputs, subgraph.outputs)]
    model.signatureDefs = [schema.SignatureDefT(*maps, "serving_default")]
    old_plan = np.array([0, 1, len(subgraph.tensors)] + [1 << 20] * len(subgraph.tensors), np.int32)
    for name, data in (("notes", np.arange(5, dtype=np.uint8)), ("OfflineMemoryAllocation", old_plan.view(np.uint8))):
        model.metadata = [*(model.metadata or []), schema.MetadataT(name, len(model.buffers))]
        model.buffers.append(schema.BufferT(data))

    def interface(model):
        subgraph, signature = model.subgraphs[0], model.signatureDefs[0]
        entries = signature.inputs + signature.outputs
        indices = [*subgraph.inputs, *subgraph.outputs, *(entry.tensorIndex for entry in entries)]
        notes = model.buffers[model.metadata[0].buffer].data
        return plain([[subgraph.tensors[i] for i in indices], [e.name for e in entries], signature.signatureKey, notes])

    written = recompiled(model)
    assert interface(written) == interface(unpack(pack(model)))
    assert len(samples.memory_plan(written)) == len(written.subgraphs[0].tensors) == 4 + 5
    assert samples.memory_plan(written).max() < 1024


def test_buffers_are_aligned_and_fast_scratch_is_least_unless_used():
    for mode, npu in (("Shared_Sram", "ethos-u55-128"), ("Dedicated_Sram_384KB", "ethos-u65-256")):
        content = markeb.compile(pack(samples.network()), npu, memory_mode=mode).tflite
        written = schema.Model.GetRootAs(content)
        for index in range(1, written.BuffersLength()):
            table = written.Buffers(index)._tab
            assert table.Vector(table.Offset(4)) % 16 == 0
        fast = written.Subgraphs(0).Tensors(written.Subgraphs(0).Operators(0).Inputs(3))
        assert (fast.Shape(0) == 16) == (mode == "Shared_Sram")


def test_planned_variables_stay_alive_to_the_end():
    b = Builder()
    state = b.lstm(b.input((1, 3, 4)), 5)
    assert cpu_operators(markeb.compile(b.finish(state).to_bytes()).tflite) == []
    source = b.finish(b.l2_normalise(state)).to_bytes()
    written = unpack(content := markeb.compile(source, state_in_arena=True).tflite)
    assert [kind_of(written, op) for op in written.subgraphs[0].operators] == ["CUSTOM", "L2_NORMALIZATION", "CUSTOM"]
    assert markeb.verify(source, content, litert=False).exact


@pytest.mark.parametrize("sample", [samples.network, samples.branches, samples.loop, samples.resource_variable])
def test_the_real_run_times_load_it(sample):
    content = markeb.compile(pack(sample())).tflite
    with pytest.raises(RuntimeError, match="unresolved custom op: ethos-u"):
        litert.Interpreter(model_content=content).allocate_tensors()

    # The package has no ethos-u kernel. PACK checks nothing before it runs, so the plan still gets committed.
    model = unpack(content)
    for op in samples.npu_operators(model):
        op.customOptions = None
    for code in model.operatorCodes:
        if code.customCode == b"ethos-u":
            code.customCode = None
            code.builtinCode = code.deprecatedBuiltinCode = schema.BuiltinOperator.PACK
    interpreter = micro.Interpreter.from_bytes(pack(model), arena_size=1 << 16)
    assert interpreter.get_input_details(0)["dtype"] == np.int8
