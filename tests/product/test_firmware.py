"""The C outputs, the arena figure and markeb_add_model."""

import faulthandler
import json
import os
import shutil
import subprocess

import pytest
from tflite_micro.python.tflite_micro import _runtime as micro

from tests.harness import graph as graphs
from tests.harness import paths
from tests.product import common
from tests.product.common import C_FLAGS, CORTEX_M55, FIRMWARE, LINK_MARKEB, compile_report, execute

TARGETS = [
    (common.demo_graph, "ethos-u55-128", {"optimise": "Size"}),
    (common.demo_graph, "ethos-u65-256", {"arena-cache-size": "16KB"}),
    (common.two_in_two_out, "ethos-u85-256", {"memory-mode": "Sram_Only"}),
    (common.two_in_two_out, "ethos-u55-64", {"separate-io-regions": "true"}),
    (common.with_state, "ethos-u55-256", {}),
    (common.with_state, "ethos-u85-256", {}),
    (common.two_in_two_out, "ethos-u55-64", {"separate-io-regions": "true", "cop-format": "COP1"}),
    (common.with_state, "ethos-u55-128", {"separate-persistent-region": "true"}),
]


def output_of(program, given, *arguments):
    return subprocess.run([program, *arguments], input=given, capture_output=True, check=True, timeout=60).stdout


@pytest.mark.parametrize(("make", "npu", "options"), TARGETS)
def test_bare_output_runs_on_a_simulated_driver(cli, tmp_path, make, npu, options):
    graph = make()
    flags = [f"--{key}={value}" for key, value in options.items()]
    flags += ["--output-format=raw"] * ("separate-io-regions" in options)
    cli(common.save(graph, tmp_path / "net.tflite"), "--accelerator-config", npu, "--emit=bare", *flags, cwd=tmp_path)
    sources = [FIRMWARE / "bare_main.c", FIRMWARE / "host_driver.c", tmp_path / "output" / "net_bare.c"]
    includes = [f"-I{FIRMWARE}", f"-I{tmp_path / 'output'}"]
    execute("cc", "-std=c99", *C_FLAGS, *includes, *sources, *LINK_MARKEB, "-o", tmp_path / "firmware")

    given, expected = common.reference_runs(graph, 3)
    assert output_of(tmp_path / "firmware", given) == expected
    assert output_of(tmp_path / "firmware", given, "with fast memory") == expected


@pytest.fixture(scope="module")
def run_streams(tmp_path_factory):
    program = tmp_path_factory.mktemp("example") / "run_streams"
    execute("cc", "-std=c99", *C_FLAGS, paths.ROOT / "examples/c/run_streams.c", *LINK_MARKEB, "-o", program)
    return program


@pytest.mark.parametrize(("make", "npu", "options"), TARGETS[:4])
def test_streams_run_from_what_the_c_api_returns(run_streams, tmp_path, make, npu, options):
    graph = make()
    given, expected = common.reference_runs(graph, 1)
    (tmp_path / "in.bin").write_bytes(given)
    settings = [word for pair in options.items() for word in pair]
    layout = execute(
        run_streams, common.save(graph, tmp_path / "net.tflite"), npu, "in.bin", "out.bin", *settings, cwd=tmp_path
    )

    assert (tmp_path / "out.bin").read_bytes() == expected
    assert " t0\n" in layout


def test_bare_output_links_for_a_cortex_m55_in_its_section(cli, tmp_path):
    flags = ["--accelerator-config=ethos-u55-128", "--emit=bare", "--name=net", "--linker-section=.npu_flash"]
    memory = compile_report(cli, paths.DEMO, tmp_path, *flags)["memory"]
    (tmp_path / "driver.c").write_text("int ethosu_invoke_v3(void) { return 0; }\n")
    build = ["-std=c99", *C_FLAGS, f"-I{FIRMWARE}", "-nostdlib", "-Wl,--entry=net_invoke", "-o", "firmware.elf"]
    execute("arm-none-eabi-gcc", *CORTEX_M55, "net_bare.c", "driver.c", *build, cwd=tmp_path)

    rows = [line.split() for line in execute("arm-none-eabi-objdump", "-t", tmp_path / "firmware.elf").splitlines()]
    symbols = {row[-1]: (int(row[0], 16) % 32, row[-3], int(row[-2], 16)) for row in rows if ".npu_flash" in row[:-1]}
    assert symbols["net_commands"] == (0, ".npu_flash", memory["command_bytes"])
    assert symbols["net_constants"] == (0, ".npu_flash", -(-memory["constant_bytes"] // 32) * 32)


# It has no other method, so the output compiles only if it asks for no other operator.
RESOLVER = """
enum TfLiteStatus { kTfLiteOk, kTfLiteError };
namespace tflite {
template <int kCapacity> struct MicroMutableOpResolver {
  static_assert(kCapacity == 2, "");
  int added = 0;
  TfLiteStatus AddEthosU() { return added += 1, kTfLiteOk; }
  TfLiteStatus AddL2Normalization() { return added += 10, kTfLiteOk; }
};
}
"""

MICRO_MAIN = """
#include <stdio.h>
#include "my_net_micro.h"
alignas(MY_NET_ALIGNMENT) uint8_t arena[MY_NET_ARENA_BYTES];
static_assert(MY_NET_ALIGNMENT == 32 && sizeof arena % 32 == 0 && MY_NET_FAST_BYTES % 32 == 0, "");
int main() {
  my_net_op_resolver resolver;
  if (my_net_add_operators(resolver) != kTfLiteOk || resolver.added != 11 || (uintptr_t)my_net_model % 32) return 1;
  const int shape[MY_NET_INPUT0_RANK] = MY_NET_INPUT0_SHAPE;
  printf("%d %d %d %d %.9g %d %s\\n", (int)sizeof arena, shape[3], (int)sizeof(MY_NET_OUTPUT0_TYPE),
         MY_NET_OUTPUT0_BYTES, (double)MY_NET_INPUT0_SCALE, MY_NET_INPUT0_ZERO_POINT, MY_NET_INPUT0_NAME);
  fwrite(my_net_model, 1, sizeof my_net_model, stdout);
}
"""


def test_micro_output_holds_the_file_its_interface_and_exactly_its_operators(cli, tmp_path):
    graph = common.across_the_cpu()
    model = graphs.unpack(graph.to_bytes())
    name = model.subgraphs[0].tensors[0].name = 'a"*/ @name \\ ??/ \u6a21'
    (tmp_path / "My net.tflite").write_bytes(graphs.pack(model))
    arena = compile_report(cli, tmp_path / "My net.tflite", tmp_path, "--emit=micro")["tflite_micro"]
    header = tmp_path / "tensorflow/lite/micro/micro_mutable_op_resolver.h"
    header.parent.mkdir(parents=True)
    header.write_text(RESOLVER)
    (tmp_path / "main.cc").write_text(MICRO_MAIN)

    execute("c++", "-std=c++17", *C_FLAGS, "-I.", "main.cc", "my_net_micro.cc", "-o", "main", cwd=tmp_path)
    execute("arm-none-eabi-g++", *CORTEX_M55, "-std=c++17", *C_FLAGS, "-I.", "-c", "my_net_micro.cc", cwd=tmp_path)

    line, array = output_of(tmp_path / "main", b"").split(b"\n", 1)
    total = arena["tensor_bytes"] + arena["variable_bytes"] + arena["runtime_bytes_64_bit"]
    first = graph.inputs[0]
    assert line.decode() == f"{total} 4 1 256 {first.scales[0]:.9g} {first.zero_points[0]} {name}"
    assert array == (tmp_path / "My net_vela.tflite").read_bytes()


def micro_accepts(content, arena_bytes):
    """Asks a process of its own, since TFLite Micro may crash in an arena that is too small."""
    if child := os.fork():
        return os.waitpid(child, 0)[1] == 0
    try:
        os.dup2(os.open(os.devnull, os.O_WRONLY), 2)
        faulthandler.disable()
        micro.InterpreterWrapper(content, [], arena_bytes, 0, micro.PythonInterpreterConfig.kAllocationRecording, 0)
        os._exit(0)
    finally:
        os._exit(1)


MICRO_MODELS = """hello_world_int8 micro_speech_int8 person_detect_int8 keyword_svdf_int8 mnist_lstm_int8 dtln_int8
    mlperf_ad_int8 mlperf_kws_int8 mlperf_resnet8_int8 mlperf_resnet8_float mlperf_vww_int8 kws_ds_cnn_s_int16
    vww4_micronet_int8 yolo_fastest_face_int8 mobilenet_v2_224_int8 int16_conv1x1_and_fc
    tconv_stride4 matmul_attention""".split()


def check_arena_figure(cli, path):
    arena = json.loads(cli("inspect", path, "--json").stdout)["tflite_micro"]
    figure = arena["tensor_bytes"] + arena["variable_bytes"] + arena["runtime_bytes_64_bit"]
    assert micro_accepts(path.read_bytes(), figure)
    assert not micro_accepts(path.read_bytes(), max(256, min(figure - 5 * 1024, figure * 97 // 100)))


def test_arena_figure_of_the_demo_is_enough_and_close(cli):
    check_arena_figure(cli, paths.DEMO)


@pytest.mark.parametrize("name", MICRO_MODELS)
def test_arena_figure_is_enough_and_close(cli, shared, name):
    check_arena_figure(cli, next(shared.glob(f"*/{name}.tflite")))


@pytest.mark.parametrize("generator", ["Ninja", pytest.param("Unix Makefiles", marks=pytest.mark.long)])
def test_add_model_compiles_again_exactly_when_it_must(tmp_path, generator):
    source, build = shutil.copytree(FIRMWARE, tmp_path / "my firmware"), tmp_path / "build"
    (source / "board.ini").write_text("[Memory_Mode.Board]\ninherit=Memory_Mode.Shared_Sram\n")
    common.save(common.two_in_two_out(), source / "net.tflite")
    tools = [f"-DMARKEB_ROOT={paths.ROOT}", f"-DMARKEB_LIBRARY={paths.LIBRARY}", f"-DMARKEB_EXECUTABLE={paths.CLI}"]
    execute("cmake", "-S", source, "-B", build, "-G", generator, "-DNPU=ethos-u55-128", *tools)

    def compiles():
        return execute("cmake", "--build", build).count("Compiling net for")

    assert (compiles(), compiles()) == (1, 0)
    (source / "board.ini").write_text("[Memory_Mode.Board]\ninherit=Memory_Mode.Sram_Only\n")
    assert compiles() == 1
    execute("cmake", build, "-DNPU=ethos-u55-32")
    assert compiles() == 1
    common.save(graph := common.with_state(), source / "net.tflite")
    assert (compiles(), compiles()) == (1, 0)
    given, expected = common.reference_runs(graph, 2)
    assert output_of(build / "firmware", given) == expected
