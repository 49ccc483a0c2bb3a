"""Whether the real TFLite Micro starts and runs models. It may abort, so each gets a process of its own."""

import os
import pickle
import resource
import subprocess
import sys
import tempfile

import numpy as np
from tflite_micro.python.tflite_micro import _runtime as micro


def refusals(trials):
    """For each file's content and the values of its inputs: None if it ran, or else what TFLite Micro said.

    A trial may end with the right first output. If Micro's is far from that, it exits with 2.
    """
    return pickle.loads(subprocess.check_output([sys.executable, __file__], input=pickle.dumps(list(trials))))


def _run(content, values, right=None):
    arena_bytes = (1 << 18) + 64 * (len(content) + sum(value.nbytes for value in values))
    settings = micro.PythonInterpreterConfig.kAllocationRecording
    interpreter = micro.InterpreterWrapper(content, [], arena_bytes, 8, settings, 0)
    for index, value in enumerate(values):
        try:
            interpreter.SetInputTensor(value, index)
        except ValueError:
            pass  # The binding knows fewer types than the kernels.
    if interpreter.Invoke() != 0:
        return 1
    return 0 if right is None or np.allclose(interpreter.GetOutputTensor(0), right, rtol=0.1) else 2


def _refusal(trial):
    with tempfile.TemporaryFile() as log:
        if (child := os.fork()) == 0:
            os.dup2(log.fileno(), 1)
            os.dup2(log.fileno(), 2)
            status = 1
            try:
                status = _run(*trial)
            finally:
                os._exit(status)
        status = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
        log.seek(0)
        return f"exit {status}: {log.read().decode(errors='replace')}" if status else None


if __name__ == "__main__":
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    sys.stdout.buffer.write(pickle.dumps([_refusal(trial) for trial in pickle.load(sys.stdin.buffer)]))
