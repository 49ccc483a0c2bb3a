"""Makes ExecuTorch's Arm backend compile with markeb."""

import importlib

import markeb


def replace_vela() -> None:
    """Call this before lowering a model. It lasts for this process, and Vela need not be installed."""
    backend = importlib.import_module("executorch.backends.arm.arm_vela")
    vars(backend).update(vela=markeb, has_vela=True)
