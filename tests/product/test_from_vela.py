"""A script that calls Vela works with markeb. The formats are checked against Vela's own files."""

import csv
import io
import json
import re
import shutil
import struct
import sys
from xml.etree import ElementTree

import numpy as np
import pytest

from tests.harness import graph as graphs
from tests.harness import paths
from tests.harness.builder import Builder
from tests.product import common
from tests.product.common import compile_report, execute

U55 = ["--accelerator-config=ethos-u55-128"]
U65 = ["--accelerator-config=ethos-u65-256"]
SRAM_ONLY = [
    "--accelerator-config=ethos-u85-256",
    "--config=Arm/vela.ini",
    "--system-config=Ethos_U85_SYS_DRAM_Mid",
    "--memory-mode=Sram_Only",
]

VALUES = {
    "list-configs": "Arm/vela.ini",
    "config": "Arm/vela.ini",
    "output-dir": "elsewhere",
    "ignore-ops": "ADD,SOFTMAX",
    "system-config": "Ethos_U55_Deep_Embedded",
    "memory-mode": "Sram_Only",
    "arena-cache-size": "65536",
    "cpu-tensor-alignment": "64",
    "recursion-limit": "2000",
    "hillclimb-max-iterations": "10",
    "experimental-softmax-int16-neg-exp-range": "10.0",
}


def test_every_flag_of_vela_is_accepted_in_both_forms(cli, tmp_path):
    usage = execute(sys.executable, "-m", "ethosu.vela", "--help").split("\n\n")[0]
    flags = re.findall(r"\[--([a-z0-9-]+)\s*(\S*?)\](?:\s|$)", usage)
    assert len(flags) == usage.count("[--") > 45
    b = Builder()
    model = common.save(b.finish(b.conv(b.input((1, 8, 8, 4)), 8)), tmp_path / "net.tflite")
    plain = cli(model, cwd=tmp_path)

    for flag, placeholder in flags:
        shutil.rmtree(tmp_path / "output", ignore_errors=True)
        if not placeholder:
            process = cli(model, f"--{flag}", cwd=tmp_path)
            if flag.startswith(("verbose", "show", "list", "timing", "debug")):
                assert (process.stdout, process.stderr) != (plain.stdout, plain.stderr), flag
            continue
        for value in placeholder.strip("{}").split(",") if placeholder.startswith("{") else [VALUES[flag]]:
            apart, joined = cli(f"--{flag}", value, model, cwd=tmp_path), cli(model, f"--{flag}={value}", cwd=tmp_path)
            assert (apart.stdout, apart.stderr) == (joined.stdout, joined.stderr)
    assert "| CONV_2D | int8" in (tmp_path / "SUPPORTED_OPS.md").read_text()


def test_a_flag_without_meaning_says_so_in_a_line_and_a_prefix_will_do(cli, tmp_path):
    process = cli(paths.DEMO, "--tensor-allocator", "Greedy", "--accel", "ethos-u55-32", cwd=tmp_path)
    assert process.stderr.count("\n") == 1 and "--tensor-allocator has no effect" in process.stderr
    assert "ethos-u55-32" in process.stdout


def test_flags_that_change_the_result_do(cli, tmp_path):
    def compiled(*flags):
        report = compile_report(cli, paths.DEMO, tmp_path, *U55, *flags)
        cli("verify", paths.DEMO, report["files"][0], "--runs=1")
        return report

    def commands():
        return cli("inspect", tmp_path / "shapes_vela.tflite", "--disassemble").stdout

    def kinds(report):
        return {buffer["kind"] for buffer in report["plan"]["buffers"]}

    def overlap(report):
        return sum(cascade["overlap_bytes"] for cascade in report["plan"]["cascades"])

    assert "weights" in kinds(compiled()) and re.search(r"BLOCKDEP +[1-3]", commands())
    compiled("--max-block-dependency=0")
    assert not re.search(r"BLOCKDEP +[1-3]", commands())
    assert "weights" not in kinds(compiled("--disable-buffering"))

    small = compiled("--optimise=Size")
    assert "ring" in kinds(small) and overlap(small) > 0
    assert "ring" not in kinds(compiled("--optimise=Size", "--disable-cascading"))
    assert overlap(compiled("--optimise=Size", "--disable-ifm-reuse")) == 0

    report = compiled("--ignore-ops=ADD", "--ignore-ops", "SOFTMAX", "--cpu-tensor-alignment=256")
    model = graphs.unpack(content := (tmp_path / "shapes_vela.tflite").read_bytes())
    assert set(graphs.cpu_operators(content)) == {"ADD", "SOFTMAX"}
    plan = next(entry for entry in model.metadata if entry.name == b"OfflineMemoryAllocation")
    offsets = np.frombuffer(bytes(model.buffers[plan.buffer].data), np.int32)[3:]
    assert offsets.max() > 0 and all(offsets[offsets >= 0] % 256 == 0)
    assert b"COP1" in content

    compiled("--cop-format=COP2")
    assert b"COP2" in (tmp_path / "shapes_vela.tflite").read_bytes()
    report = compiled("--separate-io-regions")
    assert (report["inputs"][0]["region"], report["outputs"][0]["region"]) == (3, 4)


def test_force_symmetric_computes_as_if_the_weights_zero_point_were_0(cli, tmp_path):
    b = Builder()
    graph = b.finish(b.conv(b.input((1, 4, 4, 8)), 8))
    symmetric = common.save(graph, tmp_path / "symmetric.tflite")
    graph.operators[0].inputs[1].zero_points = (3,) * len(graph.operators[0].inputs[1].scales)
    report = compile_report(cli, common.save(graph, tmp_path / "net.tflite"), tmp_path, "--force-symmetric-int-weights")
    assert report["operator_counts"]["cpu"] == 0
    cli("verify", symmetric, report["files"][0])


@pytest.mark.parametrize("flags", [U55, U65, SRAM_ONLY])
def test_the_summary_has_velas_name_columns_and_units(cli, vela, tmp_path, flags):
    (tmp_path / "model.tflite").write_bytes(paths.DEMO.read_bytes())
    report = compile_report(cli, tmp_path / "model.tflite", tmp_path, *flags)
    file = next(vela(paths.DEMO, *flags, "--enable-debug-db").parent.glob("*summary*.csv"))
    (theirs,), (ours,) = (csv.DictReader(io.StringIO(path.read_text())) for path in (file, tmp_path / file.name))

    assert list(ours) == list(theirs)
    for column in [*list(theirs)[:13], "batch_size"]:
        assert ours[column] == theirs[column] or float(ours[column]) == pytest.approx(float(theirs[column])), column
    used = [column for column in theirs if column.endswith("memory_used")]
    assert [float(ours[column]) > 0 for column in used] == [float(theirs[column]) > 0 for column in used]
    memory = report["memory"]
    assert (
        sum(float(ours[c]) for c in used) * 1024
        == memory["arena_bytes"] + memory["fast_bytes"] + memory["fast_fallback_bytes"] + memory["constant_bytes"]
    )
    assert int(ours["cycles_total"]) == report["estimate"]["cycles"]
    assert float(ours["inference_time"]) * float(ours["inferences_per_second"]) == pytest.approx(1)
    for column in ("nn_macs", "total_original_weights", "total_npu_encoded_weights", "cycles_total", "nn_tops"):
        assert 0.3 < float(ours[column]) / float(theirs[column]) < 3, column


# What build scripts look for in Vela's standard output.
SAME_AS_VELAS = [
    r"^Network summary for (\S+)$",
    r"^Accelerator configuration\s+(\S+)$",
    r"^System configuration\s+(\S+)$",
    r"^Memory mode\s+(\S+)$",
    r"^Accelerator clock\s+(\d+) MHz$",
    r"^Design peak (.+) bandwidth\s+([\d.]+) GB/s$",
    r"^Total (.+) used\s+[\d.]+ KiB$",
    r"^CPU operators = (\d+) \(\d+\.\d%\)$",
]
NEAR_VELAS = [
    r"Total SRAM used\s+([\d.]+) KiB",
    r"Total (?:DRAM|On-chip Flash|Off-chip Flash) used\s+([\d.]+) KiB",
    r"(?s)CPU operators = \d+.*?NPU operators = (\d+) \([\d.]+%\).*?Neural network macs",
    r"Average SRAM bandwidth\s+([\d.]+) GB/s",
    r"Total   SRAM bandwidth\s+([\d.]+) MB/batch",
    r"Original Weights Size\s+([\d.]+) KiB",
    r"NPU Encoded Weights Size\s+([\d.]+) KiB",
    r"Neural network macs\s+(\d+) MACs/batch",
    r"Network Tops/s\s+([\d.]+) Tops/s",
    r"NPU cycles\s+(\d+) cycles/batch",
    r"SRAM Access cycles\s+(\d+) cycles/batch",
    r"Total cycles\s+(\d+) cycles/batch",
    r"Batch Inference time\s+([\d.]+) ms,\s+[\d.]+ inferences/s \(batch size 1\)",
    r"ms,\s+([\d.]+) inferences/s",
]


@pytest.mark.parametrize("flags", [[*U55, "--ignore-ops=SOFTMAX"], U65, SRAM_ONLY])
def test_a_script_finds_velas_lines_in_standard_output(cli, tmp_path, flags):
    verbose = ["--verbose-cycle-estimate", "--verbose-weights"]
    theirs = execute(sys.executable, "-m", "ethosu.vela", paths.DEMO, *flags, *verbose, cwd=tmp_path)
    ours = cli(paths.DEMO, *flags, "--output-dir=ours", cwd=tmp_path).stdout

    for pattern in SAME_AS_VELAS:
        found, expected = (re.findall(pattern, text, re.MULTILINE) for text in (ours, theirs))
        assert expected and found[: len(expected)] == expected, pattern
    for pattern in NEAR_VELAS:
        (found,), (expected,) = re.findall(pattern, ours), re.findall(pattern, theirs)
        assert 0.25 < float(found) / float(expected) < 4, pattern
    # Some scripts cut columns.
    width = len(re.search("Total SRAM used.*", theirs)[0])
    assert len(re.search("Total SRAM used.*", ours)[0]) == width


def test_velas_lines_have_the_reports_figures_and_stay_out_of_json_and_quiet(cli, tmp_path):
    model = common.save(common.across_the_cpu(), tmp_path / 'a,"b".tflite')
    report = compile_report(cli, model, tmp_path)
    text = cli(model, "--show-cpu-operations", cwd=tmp_path).stdout
    assert [line for line in text.splitlines() if "PU operators" in line] == [
        "CPU operators = 1 (33.3%)",
        "NPU operators = 2 (66.7%)",
    ]
    sram_bytes = float(re.search(r"Total SRAM used\s+([\d.]+) KiB", text)[1]) * 1024
    assert 0 <= sram_bytes - report["memory"]["sram_bytes"] < 10.24
    assert int(re.search(r"Total cycles\s+(\d+)", text)[1]) == report["estimate"]["cycles"]
    assert not cli(model, "--quiet", cwd=tmp_path).stdout

    text = cli(model, "--ignore-ops=CONV_2D", cwd=tmp_path).stdout
    assert "CPU operators = 3 (100.0%)\nNPU operators = 0 (0.0%)" in text


def read_tables(path):
    return {
        table.get("name"): list(csv.DictReader(io.StringIO(table.text.strip())))
        for table in ElementTree.parse(path).getroot()
    }


def launches(folder, stem):
    """For each convolution command that the debug database lists, the index of its source operator."""
    tables = read_tables(folder / f"{stem}_debug.xml")
    model = graphs.unpack((folder / f"{stem}_vela.tflite").read_bytes())
    subgraph = model.subgraphs[0]
    stream = bytes(model.buffers[subgraph.tensors[subgraph.operators[0].inputs[0]].buffer].data)[32:]
    sources = {row["id"]: int(row["ext_key"]) for row in tables["source"]}
    optimised = {row["id"]: row["source_id"] for row in tables["optimised"]}
    codes = [(struct.unpack_from("<H", stream, int(row["offset"]))[0], row["optimised_id"]) for row in tables["queue"]]
    assert {code for code, _ in codes} <= {2, 3, 5, 6, 0x10}
    return {sources[optimised[key]] for code, key in codes if code in (2, 3)}


def test_the_debug_database_leads_from_commands_to_source_operators_as_velas_does(cli, vela, tmp_path):
    cli(paths.DEMO, *U55, "--enable-debug-db", "--output-dir", tmp_path)
    folder = vela(paths.DEMO, *U55, "--enable-debug-db").parent
    ours, theirs = read_tables(tmp_path / "shapes_debug.xml"), read_tables(folder / "model_debug.xml")
    assert {name: list(rows[0]) for name, rows in ours.items()} == {name: list(theirs[name][0]) for name in ours}
    convolutions = {i for i, op in enumerate(common.demo_graph().operators) if "CONV_2D" in op.kind}
    assert launches(tmp_path, "shapes") >= convolutions <= launches(folder, "model")


@pytest.mark.parametrize("flags", [U55, U65, [*U55, "--separate-io-regions", "--cop-format=COP2"]])
def test_the_raw_archive_has_velas_keys_and_both_verify(cli, vela, tmp_path, flags):
    model = common.save(common.two_in_two_out(), tmp_path / "net.tflite")
    report = compile_report(cli, model, tmp_path, *flags, "--output-format=raw")
    velas = vela(model, *flags, "--output-format=raw")
    ours, theirs = np.load(tmp_path / "net_vela.npz", allow_pickle=True), np.load(velas, allow_pickle=True)

    assert sorted(ours) == sorted(theirs)
    for key in theirs:
        assert (ours[key].dtype.kind, ours[key].shape) == (theirs[key].dtype.kind, theirs[key].shape), key
        if key.endswith(("put_shape", "elem_size", "put_region", "scratch_region", "weight_region", "quantization")):
            assert repr(ours[key]) == repr(theirs[key]), key
    assert ours["scratch_shape"][0] == report["memory"]["arena_bytes"]
    assert ours["cmd_data"].tobytes()[:4] == theirs["cmd_data"].tobytes()[:4]
    for archive in (tmp_path / "net_vela.npz", velas):
        cli("verify", model, archive)
    assert json.loads(cli("inspect", velas, "--json").stdout)["memory"]["arena_bytes"] == theirs["scratch_size"]


def test_state_survives_the_raw_format(cli, tmp_path):
    model = common.save(common.with_state(), tmp_path / "net.tflite")
    cli("verify", model, compile_report(cli, model, tmp_path, "--output-format=raw")["files"][0])
