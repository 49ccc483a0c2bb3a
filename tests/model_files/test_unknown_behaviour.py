"""What `verify` says of a stream that does something which nobody has confirmed."""

import markeb
import numpy as np
import pytest

from tests.exactness.test_anchors import rewrite_commands
from tests.harness.builder import Builder
from tests.harness.graph import pack, unpack

IFM_IB_END, IFM_DEPTH_M1, BLOCKDEP = 0x10D, 0x104, 0x12F


def as_anothers(content):
    model = unpack(content)
    model.description = "Another compiler"
    return pack(model)


def pool():
    b = Builder(1)
    return b.finish(b.pool("MAX_POOL_2D", b.input((1, 4, 4, 8)))).to_bytes()


@pytest.mark.parametrize(("code", "parameter"), [(IFM_IB_END, 8), (IFM_DEPTH_M1, 15)])
def test_it_is_wrong_in_our_file_and_unchecked_in_anothers(code, parameter):
    source = pool()
    compiled = markeb.compile(source, "ethos-u55-128").tflite
    assert markeb.verify(source, as_anothers(compiled), max_runs=8).exact
    odd = rewrite_commands(compiled, code, parameter)
    ours, theirs = (markeb.verify(source, each, max_runs=8).report for each in (odd, as_anothers(odd)))
    assert ours["verdict"] == "wrong" and "unknown behaviour" in ours["message"]
    assert theirs["verdict"] == "unchecked" and theirs["hazards"] == []
    assert "nobody has confirmed" in theirs["message"] and "unknown behaviour at stream byte" in theirs["message"]


def test_it_excuses_neither_other_values_nor_a_broken_rule():
    b = Builder(1)
    other = b.finish(b.pool("AVERAGE_POOL_2D", b.input((1, 4, 4, 8)))).to_bytes()
    odd = as_anothers(rewrite_commands(markeb.compile(pool(), "ethos-u55-128").tflite, IFM_DEPTH_M1, 15))
    assert markeb.verify(other, odd, max_runs=8).verdict == markeb.Verdict.WRONG
    assert markeb.verify(pool(), rewrite_commands(odd, IFM_IB_END, 4), max_runs=8).verdict == markeb.Verdict.WRONG


def test_our_file_that_breaks_a_later_rule_is_to_be_compiled_again():
    source = pool()
    odd = rewrite_commands(markeb.compile(source, "ethos-u55-128").tflite, BLOCKDEP, 3)
    report = markeb.verify(source, odd, max_runs=8).report
    assert report["verdict"] == "wrong" and report["message"].endswith("compile the source again")
    assert markeb.verify(source, as_anothers(odd), max_runs=8).exact


@pytest.mark.parametrize("npu", ["u55_256", "u85_256"])
def test_what_vendors_ship_is_not_unknown(shared, npu, caplog):
    """These have a zero point that is ignored, and a table with no clamp."""
    compiled = markeb.Model(shared / f"compiled/kws_cnn_s_{npu}.tflite")
    assert markeb.verify(shared / "models/kws_cnn_s_int8.tflite", compiled, max_runs=16).exact
    markeb.run(compiled, np.zeros(490, np.int8))
    assert caplog.messages == []
