"""A sample of `python -m tests.mutation`, and the rule by which it counts a mutant."""

import re
from dataclasses import replace

import markeb
import numpy as np
import pytest

from tests.harness.builder import Builder
from tests.mutation import __main__ as command
from tests.mutation import trial
from tests.mutation.probe import harness_inputs, open_probe
from tests.mutation.trial import COMPILERS, KINDS, SETTINGS, Plan, Trial


def classifier():
    """Its one output hides nearly every fault, so that `verify` has to look inside."""
    b = Builder(seed=3)
    x = b.conv(b.input((1, 12, 12, 3)), 8, kernel=(3, 3), activation="RELU")
    y = b.conv(b.unary("TANH", b.depthwise(x)), 8)
    pooled = b.pool("MAX_POOL_2D", b.binary("ADD", x, y), kernel=(4, 4), stride=(4, 4))
    return b.finish(b.arg("ARG_MAX", b.fully_connected(b.reshape(pooled, (1, 72)), 3))).to_bytes()


def survivors(outcomes):
    return [outcome for outcome in outcomes if outcome.verdict == "exact"]


@pytest.mark.parametrize("seed", range(len(SETTINGS)))  # Each takes another of those.
def test_no_mutant_of_a_generated_classifier_is_called_exact(seed):
    results = Trial("classifier", classifier(), Plan(count=2, seed=seed)).run()
    assert not results.left_out
    assert {(o.compiler, o.kind) for o in results.outcomes} == {(c, kind) for c in COMPILERS for kind in KINDS}
    assert not survivors(results.outcomes)
    assert {o.named for o in results.outcomes if o.kind in ("bias", "negation")} <= {"spoilt", "fused"}


@pytest.mark.parametrize("name", ["micro_speech_int8", "mlperf_kws_int8", "mlperf_streaming_ww_int8"])
def test_no_mutant_of_a_layer_of_a_real_model_is_called_exact(shared, name):
    plan = Plan(count=1, kinds=("channel", "bias", "negation", "weight", "scale"))
    results = Trial(name, (shared / "models" / f"{name}.tflite").read_bytes(), plan).run()
    assert len(results.outcomes) == len(COMPILERS) * len(plan.kinds), results.left_out
    assert not survivors(results.outcomes)


def test_a_source_mutant_counts_only_in_a_channel_that_is_read():
    b = Builder(seed=1)
    wide = b.conv(b.input((1, 4, 4, 3)), 8)
    kept = b.slice(b.transpose(wide, (0, 2, 1, 3)), (0, 0, 0, 2), (1, 4, 4, 3))
    graph = b.finish(b.binary("MINIMUM", kept, b.constant([-1e9], "int8", kept)))  # No fault reaches the output.
    source, weights = graph.to_bytes(), graph.operators[0].inputs[1]
    original, counted = weights.data, []
    with open_probe(source, harness_inputs(source, np.random.default_rng(1))) as probe:
        assert probe.change_in(source) is None
        for channel in range(8):
            weights.data = original * (np.arange(8) != channel).reshape(8, 1, 1, 1)
            if change := probe.change_in(graph.to_bytes()):
                assert "outputs" not in change
                counted.append(channel)
    assert counted == [2, 3, 4]


def test_a_pixel_that_a_stride_passes_over_is_not_read():
    b = Builder(seed=1)
    x = b.input((1, 1, 4, 16))
    offsets = b.constant(np.zeros(x.shape), "int8", x)
    graph = b.finish(b.conv(b.binary("ADD", x, offsets, quantisation=x), 8, stride=(1, 2), padding="VALID"))
    source, original, counted = graph.to_bytes(), offsets.data, []
    with open_probe(source, harness_inputs(source, np.random.default_rng(1))) as probe:
        for column in range(4):
            offsets.data = original.copy()
            offsets.data[0, 0, column] ^= 64
            counted += [column] if probe.change_in(graph.to_bytes()) else []
    assert counted == [0, 2]


@pytest.mark.parametrize("setting", SETTINGS[:2], ids=lambda setting: setting.npu)
def test_a_stream_mutant_counts_only_in_a_channel_that_is_read(setting):
    b = Builder(seed=1)
    wide = b.conv(b.input((1, 4, 4, 3)), 32)
    source = b.finish(b.conv(b.slice(wide, (0, 0, 0, 16), (1, 4, 4, 16)), 4)).to_bytes()
    rng, counted, tried = np.random.default_rng(1), set(), set()
    # Vela computes the channels that the slice drops.
    with open_probe(trial.compile_with("vela", source, setting), harness_inputs(source, rng)) as probe:
        for mutant in (probe.spoil("scale", rng) for _ in range(300)):
            channel = int(re.search(r"channel (\d+)", mutant.description)[1])
            tried.add(channel)
            counted.update([channel] if probe.change_in(mutant.content) else [])
    dropped = set(range(4, 16))  # The second convolution has channels 0 to 3 too.
    assert tried & dropped
    assert not counted & dropped
    assert counted & set(range(16, 32))


def test_a_weight_does_not_count_if_the_clamp_hides_it():
    b = Builder(seed=1)
    graph = b.finish(b.conv(b.conv(b.input((1, 1, 1, 16)), 16), 16))
    graph.operators[0].inputs[2].data[:] = -(2**24)
    source, rng, counted = graph.to_bytes(), np.random.default_rng(1), {}
    with open_probe(trial.compile_with("vela", source, SETTINGS[0]), harness_inputs(source, rng)) as probe:
        for mutant in (probe.spoil("weight", rng) for _ in range(40)):
            offset = int(re.search(r"command (\w+)", mutant.description)[1], 16)
            counted[offset] = counted.get(offset, False) or bool(probe.change_in(mutant.content))
    assert [counted[offset] for offset in sorted(counted)] == [False, True]


def test_a_survivor_is_listed_saved_and_made_again(tmp_path, monkeypatch):
    source, verify = classifier(), markeb.verify
    right = verify(source, trial.compile_with("markeb", source, SETTINGS[0]))
    monkeypatch.setattr(markeb, "verify", lambda *_: right)
    plan = Plan(count=1, compilers=("markeb",), kinds=("bias", "weight"), save=tmp_path)
    results = Trial("classifier", source, plan).run()
    text = command.describe(results, plan)
    assert "| markeb | all | 2 | 0 | 0 | 2 | 0.0% |" in text
    assert "again: classifier --compilers markeb --kinds weight --count 1 --seed 1" in text
    assert Trial("classifier", source, replace(plan, kinds=("weight",))).run().outcomes == results.outcomes[1:]
    for kind in plan.kinds:
        pair = (tmp_path / f"classifier.markeb.{kind}.0.{role}.tflite" for role in ("source", "compiled"))
        assert verify(*pair).report["verdict"] == "wrong"


def test_the_command_prints_a_row_for_each_kind(tmp_path, capsys):
    (tmp_path / "classifier.tflite").write_bytes(classifier())
    assert command.main([str(tmp_path / "classifier.tflite"), "--compilers", "markeb", "--count", "1"]) == 0
    text = capsys.readouterr().out
    assert all(f"| markeb | {kind} | 1 | 1 | 0 | 0 | 100.0% |" in text for kind in KINDS), text
