"""Compiling one model for several NPUs, memories and goals."""

import itertools
import json
from collections.abc import Iterable, Sequence
from typing import Any

from markeb import _abi
from markeb._compiler import compile, targets
from markeb._config import IniFiles, make_config
from markeb._errors import InvalidConfigError, OverBudgetError, UnsupportedError
from markeb._hooks import Progress
from markeb._model import ModelSource, as_model

_VARIED = ("system_config", "memory_mode", "optimise", "arena_cache_size", "sram_budget")
# A row's figures, and where the report has each.
_FIGURES = {
    **{key: ("memory", key) for key in ("sram_bytes", "total_sram_bytes", "arena_bytes", "flash_bytes")},
    **{key: ("estimate", key) for key in ("cycles", "cpu_cycles", "total_seconds")},
    "cpu_operators": ("operator_counts", "cpu"),
}


def _values(given: Any) -> list[Any]:
    return list(given) if isinstance(given, Iterable) and not isinstance(given, str) else [given]


def compare(
    model: ModelSource,
    npu: str | Sequence[str] | None = None,
    *,
    config: IniFiles = (),
    progress: Progress | None = None,
    **options: Any,
) -> list[dict[str, Any]]:
    """Compiles for every combination, and gives a flat row for each, as `pandas.DataFrame` takes them.

    `npu`, `system_config`, `memory_mode`, `optimise`, `arena_cache_size` and `sram_budget` may be lists. The default
    is every NPU and, without a budget, both goals. A row that cannot be compiled has an `error` and no figures.
    """
    source = as_model(model)
    npus = _values(npu or options.pop("accelerator_config", None) or [each["name"] for each in targets()["npus"]])
    if all(options.get(key) is None for key in ("optimise", "arena_cache_size", "sram_budget")):
        options["optimise"] = ["Size", "Performance"]
    rows = []
    for name, *values in itertools.product(npus, *(_values(options.pop(key, None)) for key in _VARIED)):
        varied = dict(zip(_VARIED, values, strict=True))
        settings = make_config(name, config, options | varied)
        row: dict[str, Any] = {"npu": name, **varied, **dict.fromkeys(_FIGURES), "error": None}
        try:
            target = json.loads(_abi.read_blob("config_describe", settings, b"target.json"))["target"]
            row |= {key: target[key] for key in ("system_config", "memory_mode")}
            report = compile(source, name, config=config, progress=progress, **options, **varied).report
            row |= {key: report[part][field] for key, (part, field) in _FIGURES.items()}
        except (InvalidConfigError, OverBudgetError, UnsupportedError) as error:
            row["error"] = error
        rows.append(row)
    return rows
