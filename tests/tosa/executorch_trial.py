"""Takes two PyTorch modules to .pte files with the real ExecuTorch and markeb, and runs the streams that those hold.

It needs `executorch[ethos-u]`, about 6 GB, so CI does not run it. docs/tosa.md gives the command.
"""

import struct
import subprocess
import sys
import tempfile
from pathlib import Path

import markeb.executorch
import numpy as np
import torch
from executorch.backends.arm.ethosu import EthosUCompileSpec, EthosUPartitioner
from executorch.backends.arm.quantizer import EthosUQuantizer, get_symmetric_quantization_config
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


def export(module, npu, folder):
    """The .pte file. The TOSA graph that ExecuTorch compiled is left in `folder`."""
    spec = EthosUCompileSpec(npu)
    spec.dump_intermediate_artifacts_to(str(folder))
    quantizer = EthosUQuantizer(spec)
    quantizer.set_global(get_symmetric_quantization_config())
    example = (torch.randn(module.shape),)
    prepared = prepare_pt2e(torch.export.export(module.eval(), example).module(check_guards=False), quantizer)
    for _ in range(8):
        prepared(torch.randn(module.shape))
    edge = to_edge_transform_and_lower(
        torch.export.export(convert_pt2e(prepared), example),
        partitioner=[EthosUPartitioner(spec)],
        compile_config=EdgeCompileConfig(_check_ir_validity=False),
    )
    return bytes(edge.to_executorch(ExecutorchBackendConfig(extract_delegate_segments=False)).buffer)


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


def main():
    markeb.executorch.replace_vela()
    torch.manual_seed(0)
    failures = 0
    for module in (MobileNetBlock(), TransformerBlock()):
        for npu in ("ethos-u55-128", "ethos-u85-256"):
            with tempfile.TemporaryDirectory() as scratch:
                folder = Path(scratch)
                blocks = read_blocks(export(module, npu, folder))
                shape = markeb.Model(folder / "out.tosa").inputs[0].shape
                value = np.random.default_rng(0).integers(-128, 128, shape, np.int8)
                expected = reference_output(folder, value)
            arena = int.from_bytes(blocks["scratch_size"], "little")
            places = read_places(blocks["inputs"]), read_places(blocks["outputs"])
            same = run_delegate(blocks["cmd_data"], blocks["weight_data"], arena, *places, [value]) == [
                expected.tobytes()
            ]
            failures += not same
            verdict = f"{'equals' if same else 'DIFFERS FROM'} the reference model's {expected.size} values"
            print(f"== {type(module).__name__} on {npu}, arena {arena} bytes: {verdict}", flush=True)
    return int(failures > 0)


if __name__ == "__main__":
    sys.exit(main())
