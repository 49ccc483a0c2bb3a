"""Compiles many generated graphs, runs each in the simulator, and compares it with TFLite Micro and LiteRT.

    python -m tests.sweep random 20000 --npus u55
    python -m tests.sweep pairs 2800

A graph and its settings depend only on its number, so `--first N` with a count of 1 repeats a failure.
"""

import argparse
import itertools
import logging
import multiprocessing
import os
import sys
import time
from dataclasses import dataclass, field
from pathlib import Path

from tests.harness import checking
from tests.harness.oracle import NoReference
from tests.harness.random_graphs import LAYERS, OPERATORS, VIEWS, ExtremeGenerator, chain, random_graph, random_settings

FAMILIES = {"u55": checking.U55_NPUS, "u85": checking.U85_NPUS, "all": checking.NPUS}
SINGLES = [(name,) for name in LAYERS]
PAIRS = [*itertools.product(VIEWS, OPERATORS), *itertools.product(OPERATORS, VIEWS), *itertools.product(VIEWS, VIEWS)]
GRAPHS = {
    "random": random_graph,
    "extreme": lambda number: random_graph(number, ExtremeGenerator),
    "singles": lambda number: chain(SINGLES[number % len(SINGLES)], number),
    "pairs": lambda number: chain(PAIRS[number % len(PAIRS)], number),
}
_TIMEOUT_SECONDS = 120


@dataclass
class Tally:
    exact: int = 0
    unchecked: int = 0  # No graph suits the layers, or neither reference runs it.
    failures: list = field(default_factory=list)


def _check(kind, number, npus, folder, send):
    """Sends "compiling" once a crash would be markeb's, and returns "exact", "unchecked" or what is wrong."""
    graph, settings = GRAPHS[kind](number), random_settings(number, npus)
    if graph is None:
        return "unchecked"
    try:
        values = checking.reference_values(graph, settings, number)
    except NoReference:
        return "unchecked"
    send("compiling")
    if checking.find_graph_fault(graph, settings, values) is None:
        return "exact"
    graph, settings, fault = checking.shrink(graph, settings, values)
    if folder:
        Path(folder, f"{kind}_{number}.tflite").write_bytes(graph.to_bytes())
    return f"{fault}\n{settings}\n{graph}"


def _work(kind, numbers, npus, folder, connection):
    os.dup2(os.open(os.devnull, os.O_WRONLY), 2)  # TFLite Micro prints every refusal.
    logging.getLogger("markeb").propagate = False
    for number in numbers:
        try:
            connection.send(_check(kind, number, npus, folder, connection.send))
        except Exception as error:
            connection.send(f"the test itself failed: {error!r}")


def _outcomes(kind, numbers, npus, folder):
    """One for each number. They come from a child process, since a reference kernel may abort on an odd scale."""
    context = multiprocessing.get_context("fork")
    while numbers:
        ours, theirs = context.Pipe(duplex=False)
        child = context.Process(target=_work, args=(kind, numbers, npus, folder, theirs), daemon=True)
        child.start()
        theirs.close()
        message = None
        try:
            while numbers and ours.poll(_TIMEOUT_SECONDS):
                if (message := ours.recv()) != "compiling":
                    numbers = numbers[1:]
                    yield message
        except EOFError:
            pass
        finally:
            child.kill()
            child.join()
        if numbers and message == "compiling":
            graph, settings = GRAPHS[kind](numbers[0]), random_settings(numbers[0], npus)
            yield f"crashed or hung with status {child.exitcode}\n{settings}\n{graph}"
        elif numbers:
            yield "unchecked"
        numbers = numbers[1:]


def sweep(kind, numbers, npus=checking.NPUS, most_failures=5, folder=None, report=lambda text: None):
    tally = Tally()
    for number, outcome in zip(numbers, _outcomes(kind, numbers, npus, folder), strict=True):
        if outcome == "exact":
            tally.exact += 1
        elif outcome == "unchecked":
            tally.unchecked += 1
        else:
            tally.failures.append(f"{kind} {number}: {outcome}\n")
            report(tally.failures[-1])
            if len(tally.failures) == most_failures:
                break
    return tally


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("kind", choices=GRAPHS)
    parser.add_argument("count", type=int)
    parser.add_argument("--first", type=int, default=0, help="the first graph's number")
    parser.add_argument("--npus", choices=FAMILIES, default="all", help="u55 includes the U65")
    parser.add_argument("--most-failures", type=int, default=5, help="stop after this many")
    parser.add_argument("--save", type=Path, help="a folder for the shrunk graphs that fail")
    arguments = parser.parse_args()
    if arguments.save:
        arguments.save.mkdir(parents=True, exist_ok=True)

    start = time.monotonic()
    numbers = range(arguments.first, arguments.first + arguments.count)
    settings = FAMILIES[arguments.npus], arguments.most_failures, arguments.save
    tally = sweep(arguments.kind, numbers, *settings, report=lambda text: print(text, flush=True))
    seconds = time.monotonic() - start
    print(f"{tally.exact} exact, {len(tally.failures)} failed, {tally.unchecked} unchecked, in {seconds:.0f} s")
    return 1 if tally.failures else 0


if __name__ == "__main__":
    sys.exit(main())
