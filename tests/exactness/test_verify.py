"""`verify` calls a file exact only if a wrong layer would have been caught."""

import io

import markeb
import numpy as np
import pytest

from tests.harness.builder import Builder
from tests.harness.graph import pack, unpack
from tests.model_files import samples
from tests.product.test_runtimes import streaming

NPUS = ("ethos-u55-128", "ethos-u85-256")
CONVOLUTIONS = (0, 1, 2)


def classifier():
    """Its answer is the same for every input, so the outputs tell nothing."""
    b = Builder(5)
    x = b.conv(b.depthwise(b.conv(b.input((1, 32, 32, 3)), 16, (3, 3))), 8)
    scores = b.fully_connected(b.reshape(x, (1, x.size)), 2)
    b.operators[-1].inputs[2].data[0] = 2**28
    b.operators[-1].inputs[2].data[1] = -(2**28)
    return b.finish(scores)


def with_dead_channel(graph, index):
    op = graph.operators[index]
    weights = op.inputs[1].data
    (weights[..., 1] if op.kind == "DEPTHWISE_CONV_2D" else weights[1])[...] = 0
    return graph


def constants_of(compiled):
    model = unpack(compiled)
    return bytes(model.buffers[model.subgraphs[0].tensors[samples.npu_operators(model)[0].inputs[1]].buffer].data)


def check(source, compiled, **options):
    return markeb.verify(source, compiled, litert=False, **options).report


def first_wrong(report):
    return report["layers"][report["first_wrong_layer"]]


@pytest.mark.parametrize("artifact", ["model.tflite", "model.npz"])
@pytest.mark.parametrize("options", [{}, {"optimise": "Size", "force_stripe_rows": 2}])
@pytest.mark.parametrize("npu", NPUS)
def test_the_first_wrong_layer_is_named_though_the_outputs_agree(npu, options, artifact):
    source = classifier().to_bytes()
    report = check(source, markeb.compile(source, npu, **options).artifact(artifact))
    assert report["verdict"] == "exact", report["message"]
    assert [layer["state"] for layer in report["layers"][:3]] == ["compared"] * 3

    for index in CONVOLUTIONS:
        spoilt = markeb.compile(with_dead_channel(classifier(), index).to_bytes(), npu, **options)
        report = check(source, spoilt.artifact(artifact))
        assert (report["verdict"], report["difference"]) == ("wrong", None)
        assert first_wrong(report)["index"] == index
        assert f"operator {index} (" in report["message"]


@pytest.mark.parametrize("index", CONVOLUTIONS)
def test_so_it_is_in_velas_file(vela, index):
    source = classifier().to_bytes()
    assert check(source, vela(source))["verdict"] == "exact"
    report = check(source, vela(with_dead_channel(classifier(), index).to_bytes()))
    assert report["verdict"] == "wrong" and first_wrong(report)["index"] == index


def test_an_archive_is_judged_as_a_tflite_file_is():
    source = classifier().to_bytes()
    archive = markeb.compile(source, cop_format="COP2").artifact("model.npz")
    report = check(source, archive)
    assert report["verdict"] == "exact" and "COP2" in report["needs"][0]

    arrays = dict(np.load(io.BytesIO(archive), allow_pickle=True))
    arrays["cmd_data"] = np.array(b"COP9" + arrays["cmd_data"].tobytes()[4:])
    np.savez(damaged := io.BytesIO(), **arrays)
    assert check(source, damaged.getvalue())["verdict"] == "wrong"

    b = Builder()
    report = check(b.finish(b.conv(b.input((1, 4, 4, 3)), 2)).to_bytes(), archive)
    assert report["verdict"] == "wrong" and report["message"].endswith(
        "[1, 32, 32, 3] (scale 0.015625, zero point -56) in the compiled model"
    )


def test_a_detector_with_other_weights_is_wrong(shared):
    source, other = (shared / "faults" / f"{name}.tflite" for name in ("detector", "detector_other_weights"))
    assert check(source, markeb.compile(source))["verdict"] == "exact"
    assert check(source, markeb.compile(other))["verdict"] == "wrong"


def test_the_second_signature_is_checked(shared):
    source = (shared / "faults" / "two_signatures.tflite").read_bytes()
    report = check(source, markeb.compile(source))
    assert report["verdict"] == "exact"
    assert {layer["subgraph"] for layer in report["layers"] if layer["state"] == "compared"} == {0, 1}

    model = unpack(source)
    second = model.subgraphs[1]
    # The two share their weights, but not their biases.
    biases = model.buffers[second.tensors[samples.find(model, "CONV_2D", 1).inputs[2]].buffer]
    biases.data = (np.frombuffer(biases.data, np.int32) + 5000).view(np.uint8)
    report = check(source, markeb.compile(pack(model)))
    assert report["verdict"] == "wrong" and first_wrong(report)["subgraph"] == 1


@pytest.mark.parametrize("branch", [1, 2])
def test_both_branches_are_checked(branch):
    model = samples.branches()
    source = pack(model)
    subgraph = model.subgraphs[branch]
    weights = model.buffers[subgraph.tensors[subgraph.operators[0].inputs[1]].buffer]
    weights.data = np.roll(np.frombuffer(weights.data, np.uint8), 1)
    assert check(source, markeb.compile(pack(model)))["verdict"] == "wrong"


def test_a_long_state_is_filled():
    """The wrong weights meet only what came in 40 inferences before."""

    def delay_line(spoil):
        def read(b, x, old):
            oldest = b.slice(old, (0, 0, 0, 0), (1, 1, 1, 8))
            result = b.conv(oldest, 4)
            b.operators[-1].inputs[1].data[0] *= not spoil
            return result

        def shift(b, x, old):
            newest = b.slice(x, (0, 0, 0, 0), (1, 1, 1, 8))
            return b.concat([b.slice(old, (0, 1, 0, 0), (1, 39, 1, 8)), newest], 1)

        return streaming(shift, read, shape=(1, 40, 1, 8), spread=0)

    assert check(delay_line(False), markeb.compile(delay_line(False)))["verdict"] == "exact"
    report = check(delay_line(False), markeb.compile(delay_line(True)))
    assert report["verdict"] == "wrong" and report["runs"] >= 40


KEY = np.random.default_rng(1).integers(-100, 100, (1, 64)).astype(np.int8)


def lock(b):
    """Four values that are 0 unless the input is close to KEY."""
    x = b.input((1, 64), quantisation=(1.0, 0))
    distance = b.binary("SQUARED_DIFFERENCE", x, b.constant(KEY, "int8", (1.0, 0)), quantisation=(1.0, -128))
    near = b.fully_connected(distance, 4, activation="RELU")
    weights, bias = b.operators[-1].inputs[1:3]
    weights.data[...], weights.scales, bias.data[...], bias.scales = -1, (1.0,), 50, (1.0,)
    near.scales, near.zero_points = (1.0,), (-128,)
    b.samples[near] = np.linspace(0, 50, 128)
    return near


def over_positions(b, x):
    """It differs from pixel to pixel, though not from input to input."""
    positions = b.constant(np.arange(16).reshape(1, 2, 2, 4), "int8", (1.0, 0))
    return b.conv(b.binary("ADD", b.reshape(x, (1, 1, 1, 4)), positions, quantisation=(1.0, 0)), 8)


LOCKED_LAYERS = {
    "filter": lambda b, x: b.fully_connected(x, 4),
    "product": lambda b, x: b.matmul(x, b.constant(np.linspace(-1, 1, 32).reshape(4, 8), "int8", (1 / 127, 0))),
    "factors": lambda b, x: b.binary("MUL", x, b.constant([[0.5, 1, -1, 0.25]], "int8", (0.01, 0))),
    "positions": over_positions,
    "wide": lambda b, x: b.fully_connected(b.quantize(b.binary("ADD", x, b.constant([9], "int8", x)), "int16"), 4),
}


@pytest.mark.parametrize("layer", LOCKED_LAYERS)
def test_parameters_that_no_input_brings_into_play_are_unchecked_until_one_is_given(layer):
    b = Builder()
    source = b.finish(LOCKED_LAYERS[layer](b, lock(b))).to_bytes()
    program = markeb.compile(source)
    report = check(source, program)
    assert report["verdict"] == "unchecked"
    assert "no input changes" in report["message"] and "give real inputs" in report["message"]
    assert report["layers"][-1]["state"] == "constant" and report["layers"][-1]["varied_channels"] == 0
    assert check(source, program, inputs=[KEY])["verdict"] == "exact"


def with_hidden_channels(hidden, channels=8, change=None, fused=True, size=4):
    """The last channels are far below their clamp. Only extremes with all the right signs would lift them over it."""
    b = Builder(2)
    y = b.conv(
        b.input((1, size, size, 64), quantisation=(1 / 128, 0)), channels, activation="RELU" if fused else "NONE"
    )
    weights, bias = (tensor.data for tensor in b.operators[-1].inputs[1:3])
    bias[-hidden:] = -110 * np.abs(weights[-hidden:], dtype=int).sum((1, 2, 3)) + (change == "bias")
    weights[-hidden:, 0, 0, 0] ^= change == "weight"
    return b.finish(y if fused else b.unary("RELU", y)).to_bytes()


@pytest.mark.parametrize("fused", [True, False])
@pytest.mark.parametrize(("hidden", "channels"), [(1, 8), (7, 8), (1, 2)])
def test_a_channel_that_its_clamp_hides_is_compared_by_its_sums(hidden, channels, fused):
    source = with_hidden_channels(hidden, channels, None, fused)
    report = check(source, markeb.compile(source))
    assert report["verdict"] == "exact" and report["layers"][0]["sums_compared"]
    for change in ("weight", "bias"):
        report = check(source, markeb.compile(with_hidden_channels(hidden, channels, change, fused)))
        assert (report["verdict"], report["layers"][0]["differing_channels"]) == ("unchecked", hidden)


def test_a_channel_that_no_input_can_lift_over_its_clamp_may_have_any_weights():
    def network(weight):
        b = Builder(2)
        y = b.conv(b.input((1, 4, 4, 8)), 8, activation="RELU")
        weights, bias = (tensor.data for tensor in b.operators[-1].inputs[1:3])
        bias[-1], weights[-1] = -(2**24), weight
        return b.finish(y).to_bytes()

    assert check(network(1), markeb.compile(network(2)))["verdict"] == "exact"


def test_blank_inputs_do_not_use_up_the_runs_that_compare_sums():
    source, spoilt = (with_hidden_channels(1, 32, change, size=192) for change in (None, "weight"))
    blank = np.zeros((24, 1, 192, 192, 64), np.int8)
    assert check(source, markeb.compile(spoilt), inputs=[blank], max_runs=32)["verdict"] == "unchecked"


@pytest.mark.parametrize("change", ["bias", "scale"])
def test_a_filter_that_always_saturates_needs_the_right_bias_and_scale_too(change):
    def network(spoil):
        """Only extreme values with all the signs of KEY would lift the result off its floor."""
        b = Builder()
        y = b.fully_connected(b.input((1, 64), quantisation=(1.0, 0)), 1)
        weights, bias = b.operators[-1].inputs[1:3]
        weights.data[...], weights.scales, bias.scales = np.sign(KEY + 0.5), (1.0,), (1.0,)
        bias.data[...] = -8000 + (spoil and change == "bias")
        y.scales, y.zero_points = (1.0,), (-128,)
        if spoil and change == "scale":
            weights.scales = bias.scales = (2.0,)
        return b.finish(y).to_bytes()

    report = check(network(False), markeb.compile(network(False)))
    assert (report["verdict"], report["layers"][0]["state"]) == ("exact", "exercised")
    assert check(network(False), markeb.compile(network(True)))["verdict"] == "unchecked"


def test_rows_of_an_embedding_that_no_input_looks_up_are_compared_too():
    def network(sign):
        b = Builder()
        table = np.random.default_rng(0).uniform(-1, 1, (5000, 8))
        table[1234] *= sign
        rows = b.gather(b.constant(table, "int8", (1 / 127, 0)), b.input((1,), "int32"), 0)
        return b.finish(b.fully_connected(rows, 4)).to_bytes()

    for npu in NPUS:
        assert check(network(1), markeb.compile(network(1), npu))["verdict"] == "exact"
        spoilt = markeb.compile(network(-1), npu)
        report = check(network(1), spoilt)
        assert report["verdict"] == "unchecked" and report["layers"][0]["unchecked_rows"] > 4000
        assert check(network(1), spoilt, inputs=[np.int32([1234])])["verdict"] == "wrong"


def test_a_function_of_each_channel_is_no_table():
    b = Builder()
    curve, channels = b.unary("TANH", b.input((1, 4, 4, 8))), b.input((1, 4))
    real = b.dequantize(channels)
    channels.scales, channels.zero_points, channels.axis = (0.1, 0.2, 0.3, 0.4), (0,) * 4, 1
    source = b.finish(curve, real).to_bytes()
    assert check(source, markeb.compile(source))["verdict"] == "exact"


@pytest.mark.parametrize("entries", [1, 100])
@pytest.mark.parametrize("npu", NPUS)
def test_table_entries_that_no_input_selects_are_compared_too(npu, entries):
    b = Builder()
    x = b.input((1, 16), quantisation=(0.02, 0))
    narrow = b.fully_connected(x, 16)
    narrow.scales, narrow.zero_points = (narrow.scales[0] * 40,), (0,)
    graph = b.finish(b.softmax(narrow, beta=0.04 / narrow.scales[0]))
    compiled = markeb.compile(graph.to_bytes(), npu).tflite
    assert check(graph.to_bytes(), compiled)["verdict"] == "exact"

    first_entry = compiled.index((2**31 - 1).to_bytes(4, "little"), compiled.index(constants_of(compiled))) - 4 * 255
    spoilt = bytearray(compiled)
    for entry in range(entries):
        spoilt[first_entry + 4 * entry] ^= 1
    report = check(graph.to_bytes(), spoilt)
    assert report["verdict"] == "unchecked"
    assert [layer["differing_table_entries"] for layer in report["layers"]] == [0, entries]


def test_a_constant_layer_must_be_the_right_constant():
    def network(bias):
        b = Builder(3)
        x = b.input((1, 16))
        flat = b.fully_connected(x, 8)
        b.operators[-1].inputs[2].data[...] = bias
        ignored = b.fully_connected(flat, 4)
        b.operators[-1].inputs[1].data[...] = 0
        return b.finish(ignored).to_bytes()

    assert check(network(2**28), markeb.compile(network(2**28)))["verdict"] == "exact"
    assert check(network(2**28), markeb.compile(network(-(2**28))))["verdict"] == "unchecked"


@pytest.mark.parametrize("wrong_signs", [(1, 1, 1, 1), (1, 1, 1, -1), (-1, -1, 1, 1)])
def test_a_constant_layer_is_not_vouched_for_by_another_with_such_values(wrong_signs):
    right_signs = (1, 1, -1, -1)

    def network(signs):
        b = Builder(3)
        x = b.input((1, 16))
        for layer_signs in (right_signs, signs, (1, -1, 1, -1)):
            x = b.fully_connected(x, 4)
            b.operators[-1].inputs[1].data[...] = 0
            b.operators[-1].inputs[2].data[...] = np.multiply(layer_signs, 2**28)
        return b.finish(x).to_bytes()

    right, wrong = network(right_signs), network(wrong_signs)
    assert check(right, markeb.compile(right))["verdict"] == "exact"
    assert check(right, markeb.compile(wrong))["verdict"] == "unchecked"
    assert check(wrong, markeb.compile(right))["verdict"] == "unchecked"


@pytest.mark.parametrize("npu", NPUS)
@pytest.mark.parametrize("after", ["a table", "a filter of the same shape"])
def test_a_wrong_filter_is_named_and_not_the_layer_after_it(npu, after):
    def network():
        b = Builder(4)
        x = b.input((1, 8, 8, 16))
        if after == "a table":
            return b.finish(b.unary("LOGISTIC", b.conv(x, 16)))
        return b.finish(b.conv(b.conv(x, 16, activation="RELU"), 16, activation="RELU"))

    spoilt = with_dead_channel(network(), 0)
    spoilt.operators[0].inputs[2].data[1] = -1000
    report = check(spoilt.to_bytes(), markeb.compile(network().to_bytes(), npu))
    assert (report["verdict"], report["first_wrong_layer"]) == ("wrong", 0)


def test_a_layer_that_is_mostly_constant_is_still_compared():
    def network():
        b = Builder(6)
        x = b.input((1, 4, 8, 16))
        steady = b.constant(np.arange(5 * x.size).reshape(1, 20, 8, 16) % 100, "int8")
        steady.scales, steady.zero_points = x.scales, x.zero_points
        y = b.conv(b.concat([x, steady], 1), 16)
        scores = b.fully_connected(b.reshape(y, (1, y.size)), 2)
        b.operators[-1].inputs[2].data[...] = 2**28
        return b.finish(scores)

    right, spoilt = network().to_bytes(), with_dead_channel(network(), 1).to_bytes()
    assert check(right, markeb.compile(right))["verdict"] == "exact"
    for source, other in ((right, spoilt), (spoilt, right)):
        report = check(source, markeb.compile(other))
        assert report["verdict"] == "wrong" and first_wrong(report)["index"] == 1


def test_too_few_runs_are_no_proof():
    source = classifier().to_bytes()
    report = check(source, markeb.compile(source), max_runs=2)
    assert (report["verdict"], report["runs"], report["layers"]) == ("unchecked", 2, [])
    assert "allow more runs" in report["message"]
    six_alike = np.zeros((6, 1, 32, 32, 3), np.int8)
    assert check(source, markeb.compile(source), inputs=[six_alike], max_runs=6)["verdict"] == "unchecked"


def test_the_seed_decides_the_result():
    source = classifier().to_bytes()
    program = markeb.compile(source)
    assert check(source, program, seed=7) == check(source, program, seed=7)

    one, other = (b.finish(b.conv(b.input((1, 4, 4, 3)), 8)) for b in (Builder(), Builder()))
    other.operators[0].inputs[1].data[0] = 0
    source, spoilt = one.to_bytes(), markeb.compile(other.to_bytes())
    first, again, another = (check(source, spoilt, seed=seed)["difference"] for seed in (7, 7, 8))
    assert first == again != another


def test_the_text_says_how_strong_the_check_was(cli, tmp_path):
    (tmp_path / "net.tflite").write_bytes(classifier().to_bytes())
    cli("net.tflite", cwd=tmp_path)
    text = cli("verify", "net.tflite", "output/net_vela.tflite", cwd=tmp_path).stdout
    assert "3 compared" in text and "Not compared" in text and "FULLY_CONNECTED" in text
