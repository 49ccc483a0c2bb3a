"""Models that take turns in one arena."""

import json
import re
import shutil

import markeb
import pytest

from tests.harness import checking, paths
from tests.harness import graph as graphs
from tests.harness.builder import Builder
from tests.product import common
from tests.product.common import C_FLAGS, CORTEX_M55, FIRMWARE, execute

NPU = "ethos-u55-128"
BARE = {"no_interpreter": True}


def product_models():
    return {"wake": common.with_state().to_bytes(), "detector": common.camera().to_bytes()}


def product_rounds(count=3):
    """What product_main.c reads, and what it must write."""
    sounds, words = common.reference_runs(common.with_state(), count)
    frames, boxes = common.reference_runs(common.camera(), count)

    def rounds(*streams):
        return b"".join(
            data[i * len(data) // count : (i + 1) * len(data) // count] for i in range(count) for data in streams
        )

    return rounds(sounds, frames), rounds(boxes, words)


def save_product(folder):
    for name, content in product_models().items():
        (folder / f"{name}.tflite").write_bytes(content)
    return ["link", "wake.tflite", "detector.tflite"]


@pytest.mark.parametrize(
    "flags",
    [
        [f"--accelerator-config={NPU}", "--optimise=Size"],
        [f"--accelerator-config={NPU}", "--resident-weights", "--sram-budget=6000"],
        [f"--accelerator-config={NPU}", "--resident-weights", "--optimise=Size"],
        ["--accelerator-config=ethos-u65-256", "--memory-mode=Dedicated_Sram", "--resident-weights"],
        ["--accelerator-config=ethos-u85-256", "--memory-mode=Sram_Only"],
    ],
)
def test_a_wake_word_keeps_its_state_and_its_output_beside_a_banded_detector(cli, tmp_path, flags):
    shared = ["--emit=bare", "--name=product", "--keep=wake:output0", "--set=detector:input-rows=4"]
    cli(*save_product(tmp_path), *shared, *flags, cwd=tmp_path)
    defines = ["-DRESIDENT"] * ("--resident-weights" in flags)
    given, expected = product_rounds()

    assert (
        common.run_firmware(tmp_path, "product_main.c", tmp_path / "output/product_bare.c", given, *defines) == expected
    )
    for name in ("wake", "detector"):
        cli("verify", f"{name}.tflite", f"output/product_{name}_vela.npz", cwd=tmp_path)


@pytest.mark.parametrize("goal", ["Size", "Performance"])
@pytest.mark.parametrize("options", [BARE, {}])
def test_the_arena_is_the_largest_need_and_what_must_survive(goal, options):
    models = {**product_models(), "dense": common.dense().to_bytes()}
    linked = markeb.link(models, NPU, optimise=goal, each={"dense": {"keep_tensors": "output0"}}, **options).report
    alone = [markeb.compile(model, NPU, optimise=goal, **options).report for model in models.values()]

    records = 0
    largest = max(report["memory"]["total_sram_bytes"] for report in alone)
    if not options:
        largest = max(report["tflite_micro"]["tensor_bytes"] for report in alone)
        records = sum(
            own["tflite_micro"][key] for own in linked["models"] for key in ("variable_bytes", "runtime_bytes")
        )
    assert 0 < linked["memory"]["lasting_bytes"] <= 96
    assert linked["memory"]["arena_bytes"] <= largest + linked["memory"]["lasting_bytes"] + records


def with_one_backbone(classes):
    b = Builder(7)
    return b.finish(b.fully_connected(b.fully_connected(b.input((1, 128)), 128), classes)).to_bytes()


@pytest.mark.parametrize("options", [BARE, {}])
def test_equal_constants_are_stored_once(options):
    models = {"three": with_one_backbone(3), "nine": with_one_backbone(9)}
    linked = markeb.link(models, NPU, optimise="Size", **options)
    apart = sum(
        markeb.compile(m, NPU, optimise="Size", **options).report["memory"]["flash_bytes"] for m in models.values()
    )

    flash_bytes = linked.report["memory"]["flash_bytes"]
    assert flash_bytes < 0.7 * apart
    assert flash_bytes - 96 <= linked.artifact("bare.c" if options else "micro.cc").count(b"0x") <= flash_bytes
    assert all(markeb.verify(models[name], model).exact for name, model in linked.models.items())
    assert markeb.link(models, NPU, optimise="Size", flash_budget=flash_bytes, **options).report["warnings"] == []


@pytest.mark.parametrize("options", [BARE, {}, {"memory_mode": "Sram_Only"}])
@pytest.mark.parametrize(("budget", "key"), [("sram", "total_sram_bytes"), ("flash", "flash_bytes")])
def test_a_budget_binds_the_whole(options, budget, key):
    models = {**product_models(), "shapes": paths.DEMO}
    with pytest.raises(markeb.OverBudgetError) as refusal:
        markeb.link(models, NPU, **{f"{budget}_budget": 1000}, **options)
    least = int(re.search(r"budget to (\d+)", str(refusal.value))[1])
    tight, roomy = (
        markeb.link(models, NPU, **{f"{budget}_budget": size}, **options).report for size in (least, 3 * least)
    )

    assert tight["memory"][key] <= least and roomy["memory"][key] <= 3 * least
    if budget == "sram":
        assert roomy["models"][2]["estimate"]["cycles"] < tight["models"][2]["estimate"]["cycles"]


@pytest.mark.parametrize("mode", ["Shared_Sram", "Dedicated_Sram"])
def test_no_model_works_where_another_has_its_resident_weights(mode):
    models = {"dense": common.dense().to_bytes(), "shapes": paths.DEMO, "detector": common.camera().to_bytes()}
    settings = checking.memory_settings("ethos-u85-256", mode)
    reports = markeb.link(models, optimise="Size", resident_weights=True, **BARE, **settings).report["models"]
    key = "fast_bytes" if mode == "Dedicated_Sram" else "arena_bytes"
    floor = min(report["memory"][key] - report["memory"]["resident_bytes"] for report in reports)

    assert all(report["memory"]["resident_bytes"] > 0 for report in reports)
    for report in reports:
        own = report["memory"][key] - report["memory"]["resident_bytes"]
        in_sram = [b for b in report["plan"]["buffers"] if b["region"] == 1 + (mode == "Dedicated_Sram")]
        assert all(b["offset"] + b["size_bytes"] <= floor or b["offset"] >= own for b in in_sram)


def test_a_flash_budget_counts_shared_weights_once():
    models = {"one": common.dense().to_bytes(), "two": common.dense().to_bytes()}
    free = markeb.link(models, NPU, each={"one": {"resident_weights": True}}, **BARE).report
    assert free["memory"]["saved_flash_bytes"] > 0.8 * free["memory"]["flash_bytes"]
    budget = free["memory"]["flash_bytes"] + 256
    bound = markeb.link(models, NPU, each={"one": {"resident_weights": True}}, flash_budget=budget, **BARE).report
    assert [own["estimate"] for own in bound["models"]] == [own["estimate"] for own in free["models"]]


def test_each_models_commands_can_have_a_section_of_their_own():
    each = {"wake": {"commands_section": ".quick"}}
    source = markeb.link(product_models(), NPU, each=each, linker_section=".flash", **BARE).artifact("bare.c").decode()
    sections = dict(re.findall(r'uint8_t (\w+)\[.*section\("(.*)"\)', source))
    assert sections == {"models_constants": ".flash", "wake_commands": ".quick", "detector_commands": ".flash"}


RESOLVER = """
enum TfLiteStatus { kTfLiteOk, kTfLiteError };
namespace tflite {
template <int kCapacity> struct MicroMutableOpResolver {
  TfLiteStatus AddEthosU() { return kTfLiteOk; }
  TfLiteStatus AddReshape() { return kTfLiteOk; }
  TfLiteStatus AddL2Normalization() { return kTfLiteOk; }
};
}
"""

MICRO_MAIN = """
#include <stdio.h>
#include "models_micro.h"
int main() {
  mixed_op_resolver resolver;
  if (mixed_add_operators(resolver) != kTfLiteOk) return 1;
  printf("%d %d %d %d\\n", (int)MODELS_ARENA_BYTES, (int)(wake_model - models_models),
         (int)(mixed_model - models_models), (int)(plain_model - models_models));
  fwrite(models_models, 1, sizeof models_models, stdout);
}
"""


def all_on_the_cpu():
    b = Builder(8)
    return b.finish(b.l2_normalise(b.input((1, 4, 4, 8))))


@pytest.mark.parametrize(("npu", "mode"), [(NPU, "Shared_Sram"), ("ethos-u65-256", "Dedicated_Sram")])
def test_each_model_for_tflite_micro_is_a_whole_file_that_leaves_the_others_alone(tmp_path, npu, mode):
    made = {"wake": common.with_state(), "mixed": common.across_the_cpu(), "plain": all_on_the_cpu()}
    sources = {name: graph.to_bytes() for name, graph in made.items()}
    each = {"wake": {"keep_tensors": "output0"}, "plain": {"keep_inputs": True}}
    linked = markeb.link(sources, each=each, **checking.memory_settings(npu, mode))
    header = tmp_path / "tensorflow/lite/micro/micro_mutable_op_resolver.h"
    header.parent.mkdir(parents=True)
    header.write_text(RESOLVER)
    (tmp_path / "main.cc").write_text(MICRO_MAIN)
    for name in ("micro.h", "micro.cc"):
        (tmp_path / f"models_{name}").write_bytes(linked.artifact(name))
    execute("arm-none-eabi-g++", *CORTEX_M55, "-std=c++11", *C_FLAGS, "-I.", "-c", "models_micro.cc", cwd=tmp_path)
    execute("c++", "-std=c++17", *C_FLAGS, "-I.", "main.cc", "models_micro.cc", "-o", "main", cwd=tmp_path)
    execute("sh", "-c", "./main > out", cwd=tmp_path)
    line, array = (tmp_path / "out").read_bytes().split(b"\n", 1)
    arena_bytes, *starts = map(int, line.split())

    assert arena_bytes >= linked.report["memory"]["arena_bytes"]
    lasting = {}
    for name, start in zip(made, starts, strict=True):
        verification = markeb.verify(
            sources[name], array[start:], runtime_habits="null-bases,no-fast-memory,ignored-offsets"
        )
        assert verification.exact and verification.report["needs"] == []
        model = graphs.unpack(array[start:])
        plan = model.buffers[next(m.buffer for m in model.metadata if m.name == b"OfflineMemoryAllocation")].data
        offsets = zip(model.subgraphs[0].tensors, plan.view("int32")[3:], strict=True)
        low = [
            t for t, at in offsets if 0 <= at < linked.report["memory"]["lasting_bytes"] and b"scratch" not in t.name
        ]
        lasting[name] = len(low)
        # The scratch tensor keeps the run-time's own buffers out for as long as it is alive.
        assert markeb.inspect(array[start:])["operators"][-1]["kind"] in ("ethos-u", "RESHAPE")
    assert lasting == {"wake": 1, "mixed": 0, "plain": 1}


@pytest.mark.parametrize(
    ("flags", "status", "message"),
    [
        (["--set=camera:input-rows=4"], 2, "must be a model's name"),
        (["--set=wake:output-dir=x"], 2, "for all the models at once"),
        (["--keep=wake:scores"], 2, "wake: keep-tensors: the model has no tensor 'scores'"),
        (["--name=Wake"], 2, "would both get the C name wake"),
        (["--set=detector:accelerator-config=ethos-u55-32"], 2, "detector: linked models need one NPU"),
        (["--set=detector:input-rows=4"], 5, "only in bare output"),
        (["--emit=bare", "--ignore-ops=TANH"], 5, "detector: cannot make bare output"),
        (["--emit=bare", "--set=wake:weights-section=.fast"], 2, "wake: linked models have their weights in one array"),
        (["--set=wake:--"], 2, "names no flag"),
        (["--emit=bare,micro"], 2, "link twice"),
    ],
)
def test_a_link_that_cannot_be_made_says_why_and_writes_nothing(cli, tmp_path, flags, status, message):
    assert message in cli(*save_product(tmp_path), *flags, status=status, cwd=tmp_path).stderr
    assert not (tmp_path / "output").exists()


def test_the_summary_and_the_document_describe_the_whole(cli, tmp_path):
    document = json.loads(cli(*save_product(tmp_path), "--json", "--emit=html", cwd=tmp_path).stdout)
    names = [
        "micro.h",
        "micro.cc",
        "wake_report.html",
        "detector_report.html",
        "wake_vela.tflite",
        "detector_vela.tflite",
    ]
    assert document["files"] == [f"output/models_{name}" for name in names]
    assert f"({document['memory']['arena_bytes']:,} bytes)" in cli(*save_product(tmp_path), cwd=tmp_path).stdout


PROJECT = """cmake_minimum_required(VERSION 3.22)
project(product C)
include("${MARKEB_ROOT}/cmake/MarkebAddModel.cmake")
add_executable(firmware product_main.c host_driver.c)
target_include_directories(firmware PRIVATE . "${MARKEB_ROOT}/include")
target_link_libraries(firmware PRIVATE "${MARKEB_LIBRARY}")
markeb_add_model(firmware MODELS wake.tflite detector.tflite NAME product RUNTIME bare NPU ethos-u55-128 SRAM_BUDGET 8KB
                 KEEP wake:output0 SET detector:input-rows=8 VERIFY)
"""


def test_add_model_links(tmp_path):
    source, build = shutil.copytree(FIRMWARE, tmp_path / "my firmware"), tmp_path / "build"
    (source / "CMakeLists.txt").write_text(PROJECT)
    save_product(source)
    tools = [f"-DMARKEB_ROOT={paths.ROOT}", f"-DMARKEB_LIBRARY={paths.LIBRARY}", f"-DMARKEB_EXECUTABLE={paths.CLI}"]
    execute("cmake", "-S", source, "-B", build, "-G", "Ninja", *tools)
    assert [execute("cmake", "--build", build).count("exact:") for _ in range(2)] == [2, 0]

    given, expected = product_rounds()
    (build / "in").write_bytes(given)
    execute("sh", "-c", "./firmware < in > out", cwd=build)
    assert (build / "out").read_bytes() == expected
