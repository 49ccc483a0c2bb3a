"""How much of each real model stays on the CPU."""

import markeb
import pytest

from tests.harness import checking, paths
from tests.harness.graph import cpu_operators

# In Vela 5.2.0's output for the U55 and U65, and for the U85. It leaves none in any other model.
VELA_COUNTS = {
    "blazeface_int8": (3, 3),
    "deeplabv3_mnv2_05_uint8": (1, 0),
    "face_landmark_int8": (3, 3),
    "fastestdet_shufflenet_int8": (26, 0),
    "gtcrn_micro_int16": (11, 9),
    "har_attention_int8": (5, 5),
    "keyword_svdf_int8": (8, 9),
    "kws_lstm_unrolled_int8": (8, 8),
    "mlperf_resnet8_float": (16, 16),
    "movenet_lightning_int8": (29, 24),
    "pose_detection_int8": (6, 6),
    "selfie_segmenter_int8": (2, 2),
    "ssd_mobilenet_v1_uint8": (1, 1),
    "wakeword_okay_nabu_int8": (31, 1),
}
# Where markeb does better: only float inputs and outputs are converted on the CPU.
EXPECTED = {
    "fastestdet_shufflenet_int8": [],
    "har_attention_int8": ["QUANTIZE", "DEQUANTIZE"],
    "kws_lstm_unrolled_int8": ["QUANTIZE", "DEQUANTIZE"],
    "pose_detection_int8": ["QUANTIZE", "DEQUANTIZE", "DEQUANTIZE"],
}
MODELS = paths.shared_models("models")


def vela_count(name, npu):
    return VELA_COUNTS.get(name, (0, 0))["u85" in npu]


@pytest.mark.parametrize("name", MODELS)
def test_no_more_cpu_operators_than_vela(shared, name, long):
    model, turn = markeb.Model(shared / "models" / f"{name}.tflite"), MODELS.index(name)
    for npu in checking.NPUS if long else (checking.U55_NPUS[turn % 6], checking.U85_NPUS[turn % 5]):
        program = markeb.compile(model, npu)
        kinds = cpu_operators(program.tflite)
        # Beside an arena in DRAM, the CPU copies each of the NPU's variables in and out. Those are no source operators.
        copies = 2 * sum(buffer.kind == "variable" for buffer in program.buffers) if "u85" in npu else 0
        for _ in range(copies):
            kinds.remove("RESHAPE")
        assert len(kinds) <= vela_count(name, npu), (npu, kinds)
        assert kinds == EXPECTED.get(name, kinds), npu


@pytest.mark.long
@pytest.mark.parametrize("npu", ["ethos-u55-128", "ethos-u85-256"])
@pytest.mark.parametrize("name", MODELS)
def test_the_recorded_counts_are_velas(shared, vela, name, npu):
    compiled = vela(shared / "models" / f"{name}.tflite", "--accelerator-config", npu)
    assert len(cpu_operators(compiled.read_bytes())) == vela_count(name, npu)
