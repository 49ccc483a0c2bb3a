"""Takes PyTorch modules to .pte files with the real ExecuTorch and markeb, and runs those.

It needs `executorch[ethos-u]`, about 6 GB, so CI does not run it. docs/tosa.md gives the command.
"""

import copy
import itertools
import struct
import subprocess
import sys
import tempfile
from pathlib import Path

import markeb.executorch
import numpy as np
import torch
from executorch.backends.arm.ethosu import EthosUCompileSpec, EthosUPartitioner
from executorch.backends.arm.quantizer import (
    EthosUQuantizer,
    get_symmetric_a16w8_quantization_config,
    get_symmetric_quantization_config,
)
from executorch.exir import EdgeCompileConfig, ExecutorchBackendConfig, to_edge_transform_and_lower
from torch import nn
from torchao.quantization.pt2e.quantize_pt2e import convert_pt2e, prepare_pt2e

from tests.tosa.delegate import run_delegate


def _stage(inputs, outputs, size, stride=1, groups=1):
    return nn.Conv2d(inputs, outputs, size, stride, size // 2, groups=groups, bias=False), nn.BatchNorm2d(outputs)


class MobileNetBlock(nn.Module):
    shape = 1, 3, 32, 32

    def __init__(self):
        super().__init__()
        self.stem = nn.Sequential(*_stage(3, 16, 3, 2), nn.ReLU6())
        self.block = nn.Sequential(
            *_stage(16, 96, 1), nn.ReLU6(), *_stage(96, 96, 3, groups=96), nn.ReLU6(), *_stage(96, 16, 1)
        )
        self.head = nn.Sequential(nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(16, 10))

    def forward(self, x):
        x = self.stem(x)
        return self.head(x + self.block(x))


class TransformerBlock(nn.Module):
    shape = 1, 16, 64

    def __init__(self):
        super().__init__()
        self.norm = nn.LayerNorm(64)
        self.query, self.key, self.value, self.merge = (nn.Linear(64, 64) for _ in range(4))
        self.feed = nn.Sequential(nn.LayerNorm(64), nn.Linear(64, 128), nn.GELU(), nn.Linear(128, 64))

    def forward(self, x):
        normal = self.norm(x)
        q, k, v = (f(normal).reshape(1, 16, 4, 16).transpose(1, 2) for f in (self.query, self.key, self.value))
        attended = torch.softmax(q @ k.transpose(2, 3) * 0.25, -1) @ v
        x = x + self.merge(attended.transpose(1, 2).reshape(self.shape))
        return x + self.feed(x)


class Decoder(nn.Module):
    """One token attends to itself and to those before it, whose keys and values shift through two buffers."""

    shape = 1, 1, 32

    def __init__(self):
        super().__init__()
        self.query, self.key, self.value, self.merge = (nn.Linear(32, 32) for _ in range(4))
        # ExecuTorch gives a delegate only buffers of integers.
        self.register_buffer("keys", torch.zeros(1, 4, 32, dtype=torch.int16))
        self.register_buffer("values", torch.zeros(1, 4, 32, dtype=torch.int16))

    @staticmethod
    def shifted(cache, newest):
        form = 2**-13, 0, -32767, 32767, torch.int16
        window = torch.cat([cache[:, 1:], torch.ops.quantized_decomposed.quantize_per_tensor(newest, *form)], 1)
        cache.copy_(window)
        return torch.ops.quantized_decomposed.dequantize_per_tensor(window, *form)

    def forward(self, x):
        keys, values = self.shifted(self.keys, self.key(x)), self.shifted(self.values, self.value(x))
        return self.merge(torch.softmax(self.query(x) @ keys.transpose(1, 2) * 0.5, -1) @ values)


class WithCpuOperators(nn.Module):
    shape = 2, 8

    def __init__(self):
        super().__init__()
        self.first, self.second = nn.Linear(8, 8), nn.Linear(8, 4)

    def forward(self, x):
        return self.second(torch.topk(self.first(x), 8).values.atan2(x))


def quantise(module, spec, config):
    quantizer = EthosUQuantizer(spec)
    quantizer.set_global(config)
    example = (torch.randn(module.shape),)
    prepared = prepare_pt2e(torch.export.export(module.eval(), example).module(check_guards=False), quantizer)
    for _ in range(32):
        prepared(torch.randn(module.shape))
    quantised = convert_pt2e(prepared)
    for name, _ in module.named_buffers(recurse=False):
        getattr(quantised, name).zero_()
    return quantised


def lower(quantised, shape, spec):
    edge = to_edge_transform_and_lower(
        torch.export.export(copy.deepcopy(quantised), (torch.randn(shape),)),
        partitioner=[EthosUPartitioner(spec)],
        compile_config=EdgeCompileConfig(_check_ir_validity=False),
    )
    return bytes(edge.to_executorch(ExecutorchBackendConfig(extract_delegate_segments=False)).buffer)


def export(module, npu, folder):
    """The .pte file. The TOSA graph that ExecuTorch compiled is left in `folder`."""
    spec = EthosUCompileSpec(npu)
    spec.dump_intermediate_artifacts_to(str(folder))
    return lower(quantise(module, spec, get_symmetric_quantization_config()), module.shape, spec)


def read_blocks(pte):
    """The named blocks of the file's one delegate. Each has a header of 32 bytes and is padded to 16."""
    assert pte.count(b"vela_bin_stream") == 1
    at, blocks = pte.index(b"vela_bin_stream"), {}
    while "vela_end_stream" not in blocks:
        name, size = struct.unpack_from("<16sI", pte, at)
        blocks[name.rstrip(b"\0").decode()] = pte[at + 32 : at + 32 + size]
        at += 32 + size + -size % 16
    return blocks


def read_places(block):
    return [(numbers[:6], *numbers[6:]) for numbers in struct.iter_unpack("<9i", block[4:])]


def reference_output(folder, value):
    model = markeb.Model(folder / "out.tosa")
    (folder / "desc.json").write_text("{}")
    np.save(folder / "in.npy", value)
    flags = ["--test_desc", "desc.json", "--tosa_file", "out.tosa", "--ifm_file", "in.npy", "--ofm_file", "out.npy"]
    flags += ["--ifm_name", model.inputs[0].name, "--ofm_name", model.outputs[0].name]
    subprocess.run([Path(sys.executable).parent / "tosa_reference_model", *flags], cwd=folder, check=True)
    return np.load(folder / "out.npy").astype(np.int8)


def check_delegate(module, npu):
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        blocks = read_blocks(export(module, npu, folder))
        shape = markeb.Model(folder / "out.tosa").inputs[0].shape
        value = np.random.default_rng(0).integers(-128, 128, shape, np.int8)
        expected = reference_output(folder, value)
    arena = int.from_bytes(blocks["scratch_size"], "little")
    places = read_places(blocks["inputs"]), read_places(blocks["outputs"])
    same = run_delegate(blocks["cmd_data"], blocks["weight_data"], arena, *places, [value]) == [expected.tobytes()]
    return same, f"arena {arena} bytes, {expected.size} values compared with the reference model's"


def check_against_pytorch(module, spec, config, tolerance):
    """Token after token. `tolerance` is a share of the results' range: PyTorch rounds otherwise."""
    quantised = quantise(module, spec, config)
    pte = lower(quantised, module.shape, spec)
    tokens = torch.randn(12, *module.shape)
    expected = np.stack([quantised(token).numpy() for token in tokens])
    actual = markeb.run_batch(pte, list(tokens.numpy()), keep_state=True)[0].reshape(expected.shape)
    error = np.abs(actual - expected).max() / np.ptp(expected)
    report = markeb.inspect(pte)
    on_cpu = sorted({op["kind"] for op in report["operators"] if op["placement"] == "cpu"})
    return error <= tolerance, report, f"{len(tokens)} inputs within {error:.2%} of PyTorch; on the CPU {on_cpu}"


def check_decoder(module, npu):
    spec = EthosUCompileSpec(npu, max_scratch_size=1 << 16).set_delegate_mutable_buffers()
    is_close, report, text = check_against_pytorch(module, spec, get_symmetric_a16w8_quantization_config(), 0.01)
    state_bytes = sum(delegate["persistent_bytes"] for delegate in report["segments"])
    is_on_npu = state_bytes == 2 * (module.keys.numel() + module.values.numel())
    # ExecuTorch keeps int16 products of two computed matrices from the U55.
    is_whole = "u55" in npu or report["operator_counts"] == {"npu": 1, "cpu": 2, "folded": 0}
    return is_close and is_on_npu and is_whole, f"a cache of {state_bytes} bytes, {text}"


def check_cpu_operators(module, npu):
    is_close, _, text = check_against_pytorch(module, EthosUCompileSpec(npu), get_symmetric_quantization_config(), 0.05)
    return is_close, text


def main():
    markeb.executorch.replace_vela(verify=True)
    torch.manual_seed(0)
    torch.set_grad_enabled(False)
    failures = 0
    trials = {
        MobileNetBlock: check_delegate,
        TransformerBlock: check_delegate,
        Decoder: check_decoder,
        WithCpuOperators: check_cpu_operators,
    }
    for (kind, check), npu in itertools.product(trials.items(), ("ethos-u55-128", "ethos-u85-256")):
        passed, text = check(kind(), npu)
        failures += not passed
        print(f"== {kind.__name__} on {npu} {'passes' if passed else 'FAILS'}: {text}", flush=True)
    return int(failures > 0)


if __name__ == "__main__":
    sys.exit(main())
