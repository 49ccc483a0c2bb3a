"""Arm's compiler, as a black box to compare with."""

import hashlib
import importlib.metadata
import subprocess
import sys
import tempfile
from pathlib import Path

from tests.harness import paths


def run_vela(model, *flags):
    """Compiles `model`, a path or bytes, and returns the path of the result. Results are kept in the build tree."""
    content = model if isinstance(model, bytes) else Path(model).read_bytes()
    suffix = ".tflite" if isinstance(model, bytes) else Path(model).suffix
    flags = [str(flag) for flag in flags]
    key = hashlib.sha256(repr((importlib.metadata.version("ethos-u-vela"), flags)).encode() + content)
    for file in (Path(flag.split("=")[-1]) for flag in flags if flag.endswith(".ini")):
        key.update(file.read_bytes() if file.is_file() else b"")

    folder = paths.BUILD / "vela-cache" / key.hexdigest()[:32]
    if not folder.is_dir():
        folder.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=folder.parent) as work:
            source, output = Path(work, f"model{suffix}"), Path(work, "output")
            source.write_bytes(content)
            command = [sys.executable, "-m", "ethosu.vela", source, *flags, "--output-dir", output]
            process = subprocess.run(command, capture_output=True, text=True, timeout=600)
            if process.returncode != 0 or not any(output.glob("model_vela.*")):
                raise RuntimeError(f"Vela failed:\n{process.stdout}\n{process.stderr}")
            if not folder.is_dir():
                output.rename(folder)
    return next(folder.glob("model_vela.*"))
