"""Whole files in the real LiteRT and TFLite Micro. Each runs in a process of its own, for a bad file can crash them."""

import faulthandler
import os
import pickle
import resource
import signal

import numpy as np
from ai_edge_litert import interpreter as litert
from tflite_micro.python.tflite_micro import _runtime as micro

from tests.harness.graph import unpack


def _in_litert(content, inputs):
    resolver = litert.OpResolverType.BUILTIN_REF
    interpreter = litert.Interpreter(model_content=content, experimental_op_resolver_type=resolver)
    interpreter.allocate_tensors()
    for detail, value in zip(interpreter.get_input_details(), inputs, strict=True):
        if value.size > 0:
            interpreter.set_tensor(detail["index"], value)
    interpreter.invoke()
    details = interpreter.get_output_details()
    return [interpreter.get_tensor(d["index"]).tobytes() if d["shape"].all() else b"" for d in details]


def _in_micro(content, inputs):
    interpreter = micro.InterpreterWrapper(
        content, [], 1 << 20, 0, micro.PythonInterpreterConfig.kAllocationRecording, 0
    )
    for index, value in enumerate(inputs):
        if value.size > 0:
            interpreter.SetInputTensor(value, index)
    if interpreter.Invoke() != 0:
        raise RuntimeError("the inference failed")
    main = unpack(content).subgraphs[0]
    shapes = [main.tensors[index].shape for index in main.outputs]
    return [interpreter.GetOutputTensor(i).tobytes() if np.all(shape) else b"" for i, shape in enumerate(shapes)]


def _in_child(run, content, inputs):
    reader, writer = os.pipe()
    if (child := os.fork()) == 0:
        try:
            faulthandler.disable()
            resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
            # A file may ask for any amount of memory.
            with open("/proc/self/statm") as usage:
                limit = int(usage.read().split()[0]) * resource.getpagesize() + (1 << 30)
            resource.setrlimit(resource.RLIMIT_AS, (limit, limit))
            signal.alarm(20)
            with open(writer, "wb") as pipe:
                pickle.dump(run(content, inputs), pipe)
        finally:
            os._exit(0)
    os.close(writer)
    with open(reader, "rb") as pipe:
        answer = pipe.read()
    os.waitpid(child, 0)
    return pickle.loads(answer) if answer else None


def in_litert(content, inputs):
    """The bytes of each output, or None if it refuses the file or crashes."""
    return _in_child(_in_litert, content, inputs)


def in_micro(content, inputs):
    """The bytes of each output, or None if it refuses the file or crashes."""
    return _in_child(_in_micro, content, inputs)


def inputs_for(model):
    """Seeded inputs that fit the stored shapes, as far as those make sense."""
    rng, inputs = np.random.default_rng(1), []
    types = {0: np.float32, 2: np.int32, 3: np.uint8, 6: np.bool_, 7: np.int16, 9: np.int8}
    for subgraph in model.subgraphs[:1]:
        for index in subgraph.inputs:
            if 0 <= index < len(subgraph.tensors):
                tensor = subgraph.tensors[index]
                shape = np.clip(tensor.shape, 0, 64).astype(int)
                inputs.append(rng.integers(-99, 99, shape).astype(types.get(tensor.type, np.int8)))
    return inputs
