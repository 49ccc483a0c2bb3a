"""Checks that a program built on markeb gives the bytes of the native build."""

import functools
import os
import shlex
import subprocess
from pathlib import Path

import markeb

from tests.harness import paths

CONSUMER = paths.ROOT / "tests" / "packaging" / "consumer"
CACHE = Path(os.environ.get("MARKEB_CACHE", Path.home() / ".cache" / "markeb"))
DEMO_ONLY = [(paths.DEMO, "ethos-u55-128")]
# Between them: both families, cascades, tables made with the host's libm, int16, and CPU operators.
SAMPLE = DEMO_ONLY + [
    (path, npu)
    for name, npu in [
        ("models/person_detect", "ethos-u55-64"),
        ("models/mlperf_resnet8_int8", "ethos-u85-256"),
        ("models/kws_ds_cnn_s_int16", "ethos-u65-512"),
        ("cases/lut_many_tables", "ethos-u55-32"),
        ("cases/lut_rsqrt_exp_whole_range", "ethos-u55-256"),
        ("cases/int16_activations_in_a_row", "ethos-u85-128"),
        ("cases/matmul_attention", "ethos-u85-1024"),
        ("cases/concat_unaligned_across_two_cpu", "ethos-u65-256"),
    ]
    for path in sorted(paths.SHARED.glob(f"{name}*.tflite"))[:1]
]


def execute(*command, status=0, env=None, **settings):
    """Returns what the command printed. `env` adds to the environment, and None in it removes a variable."""
    merged = {key: str(value) for key, value in {**os.environ, **(env or {})}.items() if value is not None}
    process = subprocess.run(
        list(map(str, command)),
        env=merged,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        encoding="utf-8",
        errors="replace",
        **settings,
    )
    assert process.returncode == status, f"{command} gave {process.returncode}:\n{process.stdout}"
    return process.stdout


@functools.cache
def native_bytes(model, npu):
    return markeb.compile(model, npu, optimise="Size").tflite


def assert_same_bytes(command, folder, cases=SAMPLE, **settings):
    """`command MODEL NPU OUTPUT` compiles for Size, and exits with 1 and the library's message on an error."""
    for model, npu in cases:
        output = folder / f"{model.stem}.out"
        output.unlink(missing_ok=True)
        execute(*command, model, npu, output, **settings)
        assert output.read_bytes() == native_bytes(model, npu), f"{model.name} on {npu}"
    assert "ethos-u99" in execute(*command, paths.DEMO, "ethos-u99", folder / "none", status=1, **settings)


def assert_usable_prefix(prefix, folder):
    """Builds a separate project against an installed tree, through CMake and through pkg-config."""
    assert (prefix / "share/doc/markeb/LICENSE").read_bytes() == (paths.ROOT / "LICENSE").read_bytes()
    execute("cmake", "-S", CONSUMER, "-B", folder / "build", "-G", "Ninja", f"-DCMAKE_PREFIX_PATH={prefix}")
    execute("cmake", "--build", folder / "build")
    for name in ("with_shared", "with_static"):
        assert_same_bytes([folder / "build" / name], folder, DEMO_ONLY)
    assert "libmarkeb" not in execute("readelf", "-d", folder / "build" / "with_static")

    (pc_file,) = prefix.glob("**/markeb.pc")
    for static in ([], ["--static"]):
        flags = execute("pkg-config", "--cflags", "--libs", *static, "markeb", env={"PKG_CONFIG_PATH": pc_file.parent})
        flags = flags.replace("-lmarkeb", "-l:libmarkeb.a") if static else flags
        execute("cc", CONSUMER / "compile.c", "-o", folder / "plain", "-pthread", *shlex.split(flags))
        search = {} if static else {"LD_LIBRARY_PATH": pc_file.parent.parent}
        assert_same_bytes([folder / "plain"], folder, DEMO_ONLY, env=search)

    execute(prefix / "bin" / "markeb", paths.DEMO, "--output-dir", folder)
    assert (folder / f"{paths.DEMO.stem}_vela.tflite").read_bytes() == markeb.compile(paths.DEMO).tflite
