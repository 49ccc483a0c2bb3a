"""What a notebook or a process pool needs of the Python objects."""

import html
import json
import pickle

import markeb
import pytest

from tests.harness import paths
from tests.harness.hosts import execute

NPU = "ethos-u55-128"


def restored(value):
    return pickle.loads(pickle.dumps(value))


def test_a_pickled_program_is_whole_without_its_files(tmp_path):
    board = tmp_path / "board.ini"
    board.write_text("[Memory_Mode.Mine]\nconst_mem_area=Axi1\narena_mem_area=Axi0\ncache_mem_area=Axi0\n")
    program = markeb.compile(paths.DEMO, NPU, config=board, memory_mode="Mine", optimise="Size")
    board.unlink()
    copy = restored(restored(program))
    for name in ("tflite", "report", "buffers", "command_streams", "inputs", "outputs", "arena_bytes"):
        assert getattr(copy, name) == getattr(program, name)
    assert copy.artifact("bare.c") == program.artifact("bare.c") and markeb.verify(paths.DEMO, copy).exact


def test_a_pickle_of_another_version_never_mixes_two_plans():
    program = markeb.compile(paths.DEMO, NPU)
    other = program.tflite[:-1] + b"?"
    copy = pickle.loads(pickle.dumps(program).replace(program.tflite, other))
    assert copy.tflite == other
    with pytest.raises(markeb.UnsupportedError, match="compile it again"):
        copy.artifact("bare.c")


def test_a_pickled_model_keeps_its_added_outputs():
    name = markeb.inspect(paths.DEMO)["operators"][1]["name"]
    model = markeb.Model(paths.DEMO).with_outputs(name)
    assert restored(model).outputs == model.outputs and model.outputs[-1].name == name
    outputs = restored(markeb.run(model, bytes(model.inputs[0].size_bytes)))
    assert outputs[name].shape == model.outputs[-1].shape


def test_reprs_say_what_it_is():
    program = markeb.compile(paths.DEMO, NPU)
    assert "image: int8[1, 48, 48, 1]" in repr(markeb.Model(paths.DEMO)) and "compiled tflite" in repr(
        program.to_model()
    )
    assert NPU in repr(program) and f"{program.report['memory']['total_sram_bytes']:,} bytes of SRAM" in repr(program)


def test_a_report_shows_itself():
    program = markeb.compile(paths.DEMO, NPU, name='"><b>')
    page = html.escape(program.artifact("report.html").decode())
    assert page in program.report._repr_html_() and page in restored(program)._repr_html_()
    assert json.loads(json.dumps(program.report)) == json.loads(program.artifact("report.json"))
    assert NPU in markeb.inspect(program)._repr_html_() and "<iframe" in markeb.inspect(paths.DEMO)._repr_html_()


@pytest.mark.parametrize("option", ["sram_budget", "arena_cache_size", "arena_budget", "flash_budget"])
def test_an_error_has_the_least_budget(option):
    with pytest.raises(markeb.OverBudgetError) as failure:
        markeb.compile(paths.DEMO, NPU, **{option: 64})
    error = restored(failure.value)
    assert (error.option, error.given) == (option, 64) and str(error.needed) in str(error)
    markeb.compile(paths.DEMO, NPU, **{option: error.needed})
    with pytest.raises(markeb.OverBudgetError):
        markeb.compile(paths.DEMO, NPU, **{option: error.needed - 1})


def test_compare_gives_the_rows_of_the_command_line():
    npus = [NPU, "ethos-u85-256"]
    rows = markeb.compare(paths.DEMO, npus, memory_mode="Shared_Sram", sram_budget=[64, "64KB"])
    flags = "--accelerator-config", ",".join(npus), "--memory-mode", "Shared_Sram", "--sram-budget", "64,64KB"
    theirs = json.loads(execute(paths.CLI, "compare", paths.DEMO, *flags, "--json"))["rows"]
    assert [row["npu"] for row in rows] == [row["target"]["npu"] for row in theirs]
    assert [row["cycles"] for row in rows] == [row.get("estimate", {}).get("cycles") for row in theirs]
    assert [row["error"].needed for row in rows[::2]] == [row["error"]["remedy"]["needed"] for row in theirs[::2]]
    assert len(markeb.compare(paths.DEMO)) == 2 * len(markeb.targets()["npus"])
    with pytest.raises(markeb.InvalidConfigError, match="optimize"):
        markeb.compare(paths.DEMO, optimize="Size")
