"""What is compared, and the target for each figure."""

from __future__ import annotations

from dataclasses import dataclass, field


@dataclass(frozen=True)
class System:
    npu: str
    system_config: str
    memory_mode: str

    def flags(self) -> list[str]:
        return [
            f"--accelerator-config=ethos-{self.npu}",
            "--config=Arm/vela.ini",
            f"--system-config={self.system_config}",
            f"--memory-mode={self.memory_mode}",
        ]


@dataclass(frozen=True)
class Target:
    """Upper limits on markeb's figure divided by the baseline's."""

    mean: float | None = None
    worst: float | None = None


@dataclass(frozen=True)
class Setting:
    name: str
    title: str
    system: System
    optimise: str
    targets: dict[str, Target] = field(default_factory=dict)
    source: str = "tflite"
    # Vela runs with Size, and its arena is markeb's budget.
    within_vela_size: bool = False
    # The baseline is markeb itself, on the .tflite file that the TOSA file was converted from.
    against_original: bool = False
    markeb_flags: tuple[str, ...] = ()

    @property
    def vela_optimise(self) -> str:
        return "Size" if self.within_vela_size else self.optimise

    @property
    def vela_folder(self) -> str:
        prefix = "tosa-" if self.source == "tosa" else ""
        return f"{prefix}{self.system.npu}-{self.vela_optimise[:4].lower()}"


U55 = System("u55-128", "Ethos_U55_High_End_Embedded", "Shared_Sram")
U55_256 = System("u55-256", "Ethos_U55_High_End_Embedded", "Shared_Sram")
U65 = System("u65-256", "Ethos_U65_High_End", "Dedicated_Sram_384KB")
U85_SHARED = System("u85-256", "Ethos_U85_SYS_DRAM_Mid", "Shared_Sram")
U85_DEDICATED = System("u85-256", "Ethos_U85_SYS_DRAM_Mid", "Dedicated_Sram_384KB")

COMPILING = {"cpu": Target(0.20, 0.50), "memory": Target(0.50)}
SIZE = {"arena": Target(0.44, 1.00), "cycles": Target(0.90), "cpu": Target(0.25)}


def _both_models(mean: float | None, worst: float | None = None) -> dict[str, Target]:
    return {"cycles": Target(mean, worst), "nominal": Target(mean, worst)}


SETTINGS = [
    Setting(
        "size",
        "U55, Size",
        U55,
        "Size",
        {**SIZE, "nominal": Target(1.10), "file": Target(1.00), "memory": Target(0.50)},
    ),
    Setting(
        "integer", "U55, Size with `--integer-io`", U55, "Size", {"arena": Target(0.38)}, markeb_flags=("--integer-io",)
    ),
    Setting(
        "budget",
        "U55, Performance within Vela's Size arena",
        U55,
        "Performance",
        {"arena": Target(worst=1.00), **_both_models(0.61, 0.97), **COMPILING},
        within_vela_size=True,
    ),
    Setting(
        "perf",
        "U55, Performance",
        U55,
        "Performance",
        {
            **COMPILING,
            **_both_models(0.68, 0.97),
            "arena": Target(0.70, 1.05),
            "file": Target(0.77),
            "cpu": Target(0.25),
        },
    ),
    Setting("u55-256", "U55-256, Performance", U55_256, "Performance", _both_models(None, 1.03)),
    Setting("u65", "U65, Performance", U65, "Performance", {**_both_models(0.66, 0.98), **COMPILING}),
    Setting("u85-size", "U85, Size", U85_SHARED, "Size", {**SIZE, "file": Target(1.00, 2.00)}),
    Setting(
        "u85-perf",
        "U85, Performance",
        U85_DEDICATED,
        "Performance",
        {**_both_models(0.66, 0.98), "arena": Target(worst=1.00), "file": Target(0.95), "cpu": Target(0.25)},
    ),
    Setting("tosa-size", "TOSA, U55, Size", U55, "Size", {"arena": Target(0.80)}, "tosa"),
    Setting("tosa-perf", "TOSA, U55, Performance", U55, "Performance", {"cycles": Target(0.95)}, "tosa"),
    Setting("tosa-u85-size", "TOSA, U85, Size", U85_SHARED, "Size", {"arena": Target(0.80)}, "tosa"),
    Setting("tosa-u85-perf", "TOSA, U85, Performance", U85_DEDICATED, "Performance", {"cycles": Target(0.95)}, "tosa"),
    Setting(
        "converted",
        "TOSA against its .tflite original, U55",
        U55,
        "Performance",
        {"cycles": Target(worst=1.10)},
        "tosa",
        against_original=True,
    ),
]
