"""Generated networks with ceilings, so that a checkout without the real models guards bytes and cycles too.

After a deliberate change, python -m tests.benchmark.generated rewrites the ceilings.
"""

from __future__ import annotations

import tempfile
from pathlib import Path

from tests.harness import paths
from tests.harness.builder import Builder

from . import ceilings
from .runner import Result, Runner
from .settings import SETTINGS

PATH = Path(__file__).with_name("generated_ceilings.csv")
SETTING_NAMES = (*ceilings.SETTING_NAMES, "budget")


def inverted_residuals(b):
    x = b.conv(b.input((1, 96, 96, 3)), 16, (3, 3), (2, 2))
    for depth, stride in ((16, 1), (24, 2), (24, 1), (32, 2), (32, 1)):
        y = b.conv(b.depthwise(b.conv(x, 6 * x.shape[3]), stride=(stride, stride)), depth)
        x = b.binary("ADD", x, y) if stride == 1 else y
    return b.softmax(b.fully_connected(b.reduce("MEAN", x, (1, 2)), 10))


def encoder_and_decoder(b):
    fine = b.conv(b.input((1, 64, 64, 1)), 16, (3, 3))
    coarse = b.conv(b.pool("MAX_POOL_2D", fine), 32, (3, 3))
    x = b.conv(b.pool("MAX_POOL_2D", coarse), 64, (3, 3))
    for skipped in (coarse, fine):
        x = b.binary("ADD", b.transpose_conv(x, skipped.shape[3]), skipped)
    return b.unary("LOGISTIC", b.conv(x, 2))


def recurrent(b):
    return b.fully_connected(b.lstm(b.input((1, 12, 40)), 64), 12)


def attention(b):
    x = b.input((1, 48, 64))
    queries, keys, values = (b.fully_connected(x, 64, keep_dims=True) for _ in range(3))
    attended = b.matmul(b.softmax(b.matmul(queries, keys, adjoint_b=True)), values)
    return b.binary("ADD", x, b.fully_connected(attended, 64, keep_dims=True))


# Each network with a budget in bytes, which lies between its smallest plan and its fastest.
NETWORKS = {
    "inverted_residuals": (inverted_residuals, 96 * 1024),
    "encoder_and_decoder": (encoder_and_decoder, 96 * 1024),
    "recurrent": (recurrent, 8 * 1024),
    "attention": (attention, 24 * 1024),
}


def measure(setting_name: str, network: str, folder: Path) -> Result:
    build, budget_bytes = NETWORKS[network]
    b = Builder()
    model = folder / f"{network}.tflite"
    model.write_bytes(b.finish(build(b)).to_bytes())
    setting = next(setting for setting in SETTINGS if setting.name == setting_name)
    flags = (f"--arena-cache-size={budget_bytes}",) if setting.within_vela_size else ()
    return Runner(str(paths.CLI), folder).run_markeb(model, setting, flags)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        cases = [(setting, network) for setting in SETTING_NAMES for network in NETWORKS]
        ceilings.store({case: ceilings.above(measure(*case, Path(scratch))) for case in cases}, PATH)
