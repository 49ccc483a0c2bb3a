"""Running a model on a batch or a data set."""

import collections
import contextlib
import importlib
import os
import threading
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence, Sized
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any

import numpy as np

from markeb._errors import CancelledError, Error, InvalidArgumentError
from markeb._hooks import Progress
from markeb._input_sets import HasArray, Inputs, read_input_sets
from markeb._model import Array, Model, ModelSource
from markeb._running import Outputs, Runner, entry_of


def _items(model: Model, data: Any) -> Iterable[Inputs]:
    """Each has a value, a batch or a folder for every input."""
    is_value = isinstance(data, HasArray | Mapping | str | os.PathLike | bytes | bytearray | memoryview)
    # A list is a data set, unless its items can only be the model's inputs.
    is_one_each = (
        isinstance(data, list | tuple)
        and len(model.inputs) != 1
        and not any(isinstance(item, list | tuple | Mapping) for item in data)
    )
    items: Iterable[Inputs] = [data] if is_value or is_one_each else data
    return items


def _sets(model: Model, items: Iterable[Inputs]) -> Iterator[tuple[list[Array], float]]:
    """Each set, and the share of all that ends with it: 0 if the data set has no length."""
    try:
        count = len(items) if isinstance(items, Sized) else 0
    except TypeError:  # TensorFlow's and PyTorch's streams refuse it so.
        count = 0
    for number, item in enumerate(items):
        sets = read_input_sets(model, item)
        for done, each in enumerate(sets, 1):
            yield each, (number + done / len(sets)) / count if count else 0.0


@contextlib.contextmanager
def _reporter(progress: Progress | bool | None) -> Iterator[Callable[[int, float], object]]:
    """Gives a function of the sets and the share that are done, whose true result cancels."""
    if progress is not True:
        yield lambda _, share: progress and progress("run", share)
        return
    with importlib.import_module("tqdm.auto").tqdm(desc="markeb", unit=" sets") as bar:

        def show(done: int, share: float) -> None:
            bar.total = round(done / share) if share else None
            bar.update()

        yield show


def _joined(model: Model, results: Sequence[Outputs]) -> Outputs:
    if not results:
        raise InvalidArgumentError("the data set is empty")
    joined = []
    for index, arrays in enumerate(zip(*results, strict=True)):
        if any(array.shape != arrays[0].shape for array in arrays):
            raise InvalidArgumentError(f"the shape of output {index} depends on the values, so use a Runner")
        joined.append(np.concatenate(arrays) if arrays[0].shape[:1] == (1,) else np.stack(arrays))
    return Outputs(joined, model.outputs)


def run_batch(
    model: ModelSource,
    data: Inputs | Iterable[Inputs],
    *,
    signature: str | None = None,
    tensors: str | Sequence[str] = (),
    dequantise: bool = False,
    keep_state: bool = False,
    threads: int | None = None,
    progress: Progress | bool | None = None,
    **options: Any,
) -> Outputs:
    """Runs many sets of inputs, and gives each output with the sets along its first axis.

    `data` has a batch or a folder for each input, in order or by name, or it is an iterable of sets or of batches.
    Each set starts from the initial state; with `keep_state` they are one sequence, on one thread. `progress=True`
    shows a bar. `options` are those of a `Runner`.
    """
    entry = entry_of(model, signature).with_outputs(*[tensors] if isinstance(tensors, str) else tensors)
    if threads is not None and threads < 1:
        raise InvalidArgumentError(f"threads is {threads}; it must be at least 1")
    workers = 1 if keep_state else threads or os.cpu_count() or 1
    own = threading.local()

    def run_one(inputs: list[Array]) -> Outputs:
        if not hasattr(own, "runner"):
            own.runner = Runner(entry, **options)
        elif entry.has_state and not keep_state:
            own.runner.reset()
        outputs: Outputs = own.runner._run_dense(inputs, dequantise, None)
        return outputs

    results: list[Outputs] = []
    started: collections.deque[tuple[Future[Outputs], float]] = collections.deque()
    with contextlib.ExitStack() as stack:
        report = stack.enter_context(_reporter(progress))
        pool = ThreadPoolExecutor(workers)
        stack.callback(pool.shutdown, cancel_futures=True)

        def collect() -> None:
            future, share = started.popleft()
            try:
                results.append(future.result())
            except Error as error:
                error.args = (f"set {len(results)}: {error}",)
                raise
            if report(len(results), share):
                raise CancelledError("cancelled by the progress callback")

        for inputs, share in _sets(entry, _items(entry, data)):
            started.append((pool.submit(run_one, inputs), share))
            # A data set is read only a little ahead, since it need not fit in memory.
            if len(started) > 2 * workers:
                collect()
        while started:
            collect()
    return _joined(entry, results)
