"""Runs tests from TOSA's own generator through markeb, against TOSA's reference model. docs/tosa.md gives the command.

It needs the `tosa-tools` package, which pins its own NumPy, so it runs in an environment of its own. That package
also has a `tests` module, which hides ours, so this is run as a script and imports nothing from the harness.
"""

import argparse
import collections
import json
import random
import subprocess
import sys
import sysconfig
import tempfile
from pathlib import Path
from unittest import mock

import markeb
import numpy as np
from tosa_tools.generator import tosa_test_select, tosa_verif_build_tests

OPERATORS = """
    abs add argmax arithmetic_right_shift avg_pool2d bitwise_and bitwise_not bitwise_or bitwise_xor cast clamp clz
    concat const conv2d conv3d depthwise_conv2d equal gather greater greater_equal identity intdiv logical_and
    logical_left_shift logical_not logical_or logical_right_shift logical_xor matmul max_pool2d maximum minimum mul
    negate pad reduce_all reduce_any reduce_max reduce_min reduce_sum rescale reshape resize reverse scatter select
    slice sub table tile transpose transpose_conv2d
""".split()
EXTENSIONS = ["tosa-ext-int16", "tosa-ext-int4", "tosa-ext-doubleround"]
REFERENCE_MODEL = Path(sysconfig.get_path("purelib")) / "tosa_tools" / "bin" / "tosa_reference_model"


def generate(folder, operators, count, seed):
    """At most `count` of the generator's tests for each operator."""
    list_all = tosa_test_select.TosaTestSelectList.all

    def sample(tests, *arguments, **settings):
        groups = collections.defaultdict(list)
        for test in list_all(tests, *arguments, **settings):
            groups[test.testArgs.opName].append(test)
        choose = random.Random(seed)
        return [test for group in groups.values() for test in choose.sample(group, min(count, len(group)))]

    flags = ["-o", str(folder), "--seed", str(seed), "--tosa-version", "1.1.0", "--tensor-dim-range", "1,20"]
    flags += ["--profile", "tosa-pro-int", "--extension", *EXTENSIONS, "--filter", f"({'|'.join(operators)})$"]
    # The generator would spend most of its time checking its own descriptors against their JSON schema.
    unchecked = mock.patch("tosa_tools.schemavalidation.schemavalidation.TestDescSchemaValidator.validate_config")
    with unchecked, mock.patch.object(tosa_test_select.TosaTestSelectList, "all", sample):
        assert tosa_verif_build_tests.main(flags) == 0


def tests_of(folder, name):
    """A convolution has a folder for each size of kernel."""
    return sorted([*folder.glob(f"{name}/*"), *folder.glob(f"{name}_[0-9]*/*")])


def outputs(model, folder, descriptor):
    """The model's outputs, and the reference model's."""
    inputs = [np.load(folder / name) for name in descriptor["ifm_file"]]
    inputs = [
        value.astype(tensor.dtype).reshape(tensor.shape) for value, tensor in zip(inputs, model.inputs, strict=True)
    ]
    if not (folder / descriptor["ofm_file"][0]).exists():
        command = [REFERENCE_MODEL, "--test_desc", folder / "desc.json"]
        subprocess.run(command, check=True, capture_output=True)
    expected = [np.load(folder / name) for name in descriptor["ofm_file"]]
    return zip(markeb.run(model, inputs), expected, strict=True)


def outcome(folder, npu):
    """'agree', or what went wrong. Without an NPU it checks markeb's own reference kernels."""
    descriptor = json.loads((folder / "desc.json").read_text())
    try:
        model = markeb.Model(folder / descriptor["tosa_file"])
        if npu:
            program = markeb.compile(model, npu, memory_mode="Shared_Sram")
            if failures := [text for text in program.report["warnings"] if "the optimiser failed" in text]:
                return f"failed: {failures[0]}"
            model = program.to_model()
        pairs = outputs(model, folder, descriptor)
    except markeb.UnsupportedError as error:
        return f"refused: {error}" if npu else f"failed: {error}"
    except markeb.Error as error:
        return f"failed: {error}"
    same = all(np.array_equal(actual.ravel(), expected.astype(actual.dtype).ravel()) for actual, expected in pairs)
    return "agree" if same else "failed: the outputs differ"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--count", type=int, default=30, help="tests for each operator, at most")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--operators", nargs="+", default=OPERATORS, choices=OPERATORS, metavar="NAME")
    parser.add_argument("--npus", nargs="+", default=["ethos-u55-128", "ethos-u85-256"])
    parser.add_argument("--keep", type=Path, help="a folder that holds the tests for the next run")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        folder = arguments.keep or Path(scratch)
        if missing := [name for name in arguments.operators if not tests_of(folder, name)]:
            generate(folder, missing, arguments.count, arguments.seed)
        failures = 0
        for npu in [None, *arguments.npus]:
            counts = collections.defaultdict(collections.Counter)
            for name in arguments.operators:
                for test in tests_of(folder, name):
                    result = outcome(test, npu)
                    counts[result.split(":")[0]][name] += 1
                    if result != "agree":
                        print(f"{npu or 'reference'} {test.name}: {result}")
            failures += counts["failed"].total()
            totals = ", ".join(f"{counts[kind].total()} {kind}" for kind in ("agree", "refused", "failed"))
            print(f"== {npu or 'reference'}: {totals}; refused: {dict(counts['refused'])}", flush=True)
    return int(failures > 0)


if __name__ == "__main__":
    sys.exit(main())
