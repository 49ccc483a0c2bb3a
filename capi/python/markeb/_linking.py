"""Compiling models that take turns in one arena."""

import ctypes
import functools
import json
from collections.abc import Mapping
from typing import Any

from markeb import _abi
from markeb._config import IniFiles, OptionValue, make_config
from markeb._errors import InvalidArgumentError
from markeb._hooks import Progress, hooks
from markeb._model import Model, ModelSource, as_model

_OF_THE_WHOLE = {"sram_budget": None, "flash_budget": None}


class Linked:
    """The result of `link`. Immutable."""

    def __init__(self, handle: _abi.Handle) -> None:
        self._handle = handle

    def artifact(self, name: str) -> bytes:
        """One of the results that markeb.h lists for a link, such as "bare.h" or "wake/report.html"."""
        return _abi.read_blob("program_artifact", self._handle, _abi.encode(name))

    @functools.cached_property
    def report(self) -> Any:
        """The memory of the whole, and each model's report."""
        return json.loads(self.artifact("report.json"))

    @functools.cached_property
    def models(self) -> Mapping[str, Model]:
        """Each compiled model by its name, for `run`, `verify` and `inspect`."""
        file = "model.npz" if self.report["runtime"] == "bare" else "model.tflite"
        return {own["name"]: Model(self.artifact(f"{own['identifier']}/{file}")) for own in self.report["models"]}


def link(
    models: Mapping[str, ModelSource],
    npu: str | None = None,
    *,
    each: Mapping[str, Mapping[str, OptionValue]] | None = None,
    config: IniFiles = (),
    progress: Progress | None = None,
    **options: OptionValue,
) -> Linked:
    """Compiles the named models for one arena. `each` has the options of one model alone, by its name.

    The budgets and `name` are for the whole. With `no_interpreter=True` the output is bare C.
    """
    own = each or {}
    if unknown := own.keys() - models.keys():
        raise InvalidArgumentError(f"`each` names {sorted(unknown)}, and the models are {list(models)}")
    sources = [as_model(model)._handle for model in models.values()]
    settings = [
        make_config(npu, config, {**options, **_OF_THE_WHOLE, "name": name, **own.get(name, {})}) for name in models
    ]
    whole = make_config(npu, config, {"name": "models", **options})
    arrays = [(ctypes.c_void_p * len(models))(*(h._as_parameter_ for h in handles)) for handles in (sources, settings)]
    with hooks(progress) as callbacks:
        return Linked(_abi.Handle("program", "link", *arrays, len(models), whole, callbacks))
