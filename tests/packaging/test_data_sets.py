"""Does it still classify? Batches, real values, names, state and inner tensors, in Python and on the command line."""

import itertools

import markeb
import numpy as np
import pytest

from tests.harness import paths
from tests.product.common import two_in_two_out, with_state

NPU = "ethos-u55-128"
COUNT = 7


def batch_for(tensor, seed=0):
    return np.random.default_rng(seed).integers(-128, 128, (COUNT, *tensor.shape[1:]), np.int8)


def reals(tensor, integers):
    return ((integers.astype(np.float64) - tensor.zero_point) * tensor.scale).astype(np.float32)


def one_by_one(model, *batches):
    results = [markeb.run(model, [batch[i : i + 1] for batch in batches]) for i in range(COUNT)]
    return [np.concatenate(arrays) for arrays in zip(*results, strict=True)]


def assert_same(actual, expected):
    assert [(a.dtype, a.tolist()) for a in actual] == [(e.dtype, e.tolist()) for e in expected]


class Foreign:
    """As a tensor of PyTorch."""

    def __init__(self, array):
        self.array = array

    def __array__(self, dtype=None, copy=None):
        return self.array


@pytest.fixture(scope="module")
def demo():
    program = markeb.compile(paths.DEMO, NPU)
    images = batch_for(program.inputs[0])
    return program, images, one_by_one(paths.DEMO, images)


@pytest.mark.parametrize("threads", [1, 3])
def test_every_form_of_a_data_set_gives_the_same(demo, threads, tmp_path):
    program, images, expected = demo
    (tensor,) = program.inputs
    for number, image in enumerate(images):
        np.save(tmp_path / f"image{number * 5}.npy", image)
    floats = reals(tensor, images)
    forms = [images, floats, np.float64(floats), [images], list(images), iter(images), {tensor.name: images}, tmp_path]
    forms += [[Foreign(floats[:4]), Foreign(floats[4:])], ({tensor.name: image} for image in images)]
    for data in forms:
        assert_same(markeb.run_batch(program, data, threads=threads), expected)


def test_floats_are_rounded_and_clipped_as_the_kernel_does(demo):
    program, images, _ = demo
    (tensor,) = program.inputs
    noisy = reals(tensor, images[:1]) + np.float32(0.4 * tensor.scale)
    noisy[0, 0, 0], images = 1e9, images[:1].copy()
    images[0, 0, 0] = 127
    assert_same(markeb.run(program, noisy), markeb.run(program, images))
    with pytest.raises(markeb.InvalidArgumentError, match="scale them as in training"):
        markeb.run(program, np.full(tensor.shape, 1e6))
    with pytest.raises(markeb.InvalidArgumentError, match="NaN"):
        markeb.run(program, np.full(tensor.shape, np.nan))


def test_outputs_can_be_real_values(demo):
    program, images, (expected,) = demo
    for compiled in (program, program.artifact("model.npz")):
        assert_same(markeb.run_batch(compiled, images, dequantise=True), [reals(program.outputs[0], expected)])


def test_several_inputs_go_by_position_or_by_name():
    model = markeb.Model(two_in_two_out().to_bytes())
    x, y = (batch_for(tensor, seed) for seed, tensor in enumerate(model.inputs))
    first, second = (tensor.name for tensor in model.inputs)
    expected = one_by_one(model, x, y)
    for data in ([x, y], {second: y, first: x}, zip(x, y, strict=True), list(zip(x, y, strict=True))):
        assert_same(markeb.run_batch(model, data), expected)
    assert np.array_equal(markeb.run_batch(model, (x, y))[model.outputs[1].name], expected[1])
    with pytest.raises(markeb.InvalidArgumentError, match=f"inputs are .*{first}.*'image'"):
        markeb.run(model, {"image": x[0], second: y[0]})


def test_each_set_starts_afresh_unless_state_is_kept():
    program = markeb.compile(with_state().to_bytes(), NPU)
    steps = batch_for(program.inputs[0])
    runner = markeb.Runner(program)
    sequence = [np.concatenate([runner.run(step)[0] for step in steps])]
    assert not np.array_equal(sequence, one_by_one(program, steps))
    assert_same(markeb.run_batch(program, steps, threads=2), one_by_one(program, steps))
    assert_same(markeb.run_batch(program, steps, threads=2, keep_state=True), sequence)
    runner.reset()
    assert np.array_equal(runner.run(steps[0])[0], sequence[0][:1])


def test_an_inner_tensor_is_read_from_the_source_and_where_it_is_kept():
    graph = two_in_two_out()
    inner = graph.operators[0].outputs[0]
    name, source = f"t{graph.tensors().index(inner)}", graph.to_bytes()
    inputs = [batch_for(tensor) for tensor in markeb.Model(source).inputs]
    graph.outputs.append(inner)
    expected = one_by_one(graph.to_bytes(), *inputs)[2]
    kept = markeb.compile(source, NPU, keep_tensors=[name])
    for model in (source, kept, kept.artifact("model.npz")):
        assert np.array_equal(markeb.run_batch(model, inputs, tensors=name)[name], expected)
    with pytest.raises(markeb.InvalidArgumentError, match="keep-tensors"):
        markeb.run_batch(markeb.compile(source, NPU), inputs, tensors=[name])


def test_progress_is_a_bar_or_a_callback_that_can_cancel(demo, capsys):
    program, images, _ = demo
    markeb.run_batch(program, images)
    assert capsys.readouterr() == ("", "")
    markeb.run_batch(program, images, progress=True)
    assert f"{COUNT}/{COUNT}" in capsys.readouterr().err
    shares = []
    markeb.run_batch(program, list(images), progress=lambda stage, done: shares.append(done))
    assert shares == pytest.approx([(i + 1) / COUNT for i in range(COUNT)])
    with pytest.raises(markeb.CancelledError):
        markeb.run_batch(program, itertools.repeat(images), progress=lambda *_: True)


@pytest.mark.parametrize(
    ("data", "message"), [([], "empty"), ([(np.zeros(3), 1)], "1 inputs, but 2"), ([5], "is a int")]
)
def test_a_wrong_data_set_names_the_cause(demo, data, message):
    with pytest.raises(markeb.InvalidArgumentError, match=message):
        markeb.run_batch(demo[0], data)


def test_the_command_line_runs_a_batch(cli, tmp_path):
    graph = with_state()
    (tmp_path / "m.tflite").write_bytes(graph.to_bytes())
    model = markeb.Model(tmp_path / "m.tflite")
    (source,), (result,) = model.inputs, model.outputs
    steps = batch_for(source)
    np.save(tmp_path / "in.npy", reals(source, steps))

    def run(*flags):
        files = "--input", f"{source.name}={tmp_path / 'in.npy'}", "--output", tmp_path / "out.npy"
        cli("run", tmp_path / "m.tflite", *files, *flags)
        return [np.load(tmp_path / "out.npy")]

    mistyped = cli("run", tmp_path / "m.tflite", "--input", tmp_path / "in.npy", "--output", "score=o.npy", status=2)
    assert f"names none of '{result.name}'" in mistyped.stderr
    (alone,) = one_by_one(model, steps)
    assert_same(run("--threads", "3"), [alone])
    assert_same(run("--dequantise"), [reals(result, alone)])
    assert_same(run("--keep-state", "--threads", "3"), markeb.run_batch(model, steps, keep_state=True))
    state = f"t{next(i for i, tensor in enumerate(graph.tensors()) if tensor.variable)}"
    run("--tensor", f"{state}={tmp_path / 'state.npy'}")
    assert np.array_equal(np.load(tmp_path / "state.npy"), alone[:, -1])
