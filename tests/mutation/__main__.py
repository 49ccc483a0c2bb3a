"""Measures how many wrong models `verify` catches, by spoiling sources and compiled files.

From the top of the checkout: python -m tests.mutation

Only mutants that are shown to change an output, or a value that a later operator or command reads, are counted:
trial.py has the rule. It exits with 1 if a compiler's share is below its goal.
"""

from __future__ import annotations

import argparse
import collections
import logging
import sys
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

from tests.harness import paths
from tests.mutation import probe
from tests.mutation.trial import COMPILERS, KINDS, Outcome, Plan, Results, Trial

# The share of mutants that must not be called exact.
GOALS = {"markeb": 0.995, "vela": 0.95}


def caught(outcomes: list[Outcome]) -> float:
    return sum(outcome.verdict != "exact" for outcome in outcomes) / len(outcomes) if outcomes else 0


def row(compiler: str, kind: str, outcomes: list[Outcome]) -> str:
    verdicts = collections.Counter(outcome.verdict for outcome in outcomes)
    named = collections.Counter(outcome.named for outcome in outcomes if outcome.named)
    share = f"{caught(outcomes):.1%}" if outcomes else ""
    right = f"{named['spoilt']} + {named['fused']} of {named.total()}" if named else ""
    cells = compiler, kind, len(outcomes), verdicts["wrong"], verdicts["unchecked"], verdicts["exact"], share, right
    return "| " + " | ".join(map(str, cells)) + " |"


def describe(results: Results, plan: Plan) -> str:
    lines = [
        "| Compiler | Kind | Mutants | Wrong | Could not check | Exact | Not exact | Spoilt + fused layer named |",
        "| --- | --- | --: | --: | --: | --: | --: | --: |",
    ]
    for compiler in plan.compilers:
        own = [outcome for outcome in results.outcomes if outcome.compiler == compiler]
        lines += [row(compiler, kind, [outcome for outcome in own if outcome.kind == kind]) for kind in plan.kinds]
        lines.append(row(compiler, "all", own))
    lines += ["", f"Not counted: {results.uncounted} that changed nothing that is read, or could not run."]
    lines += [f"Left out: {reason}" for reason in results.left_out]
    misnamed = [outcome for outcome in results.outcomes if outcome.named in ("other", "none")]
    lines += [f"Not named: {outcome.model}, {outcome.compiler}, {outcome.description}" for outcome in misnamed]
    for outcome in results.outcomes:
        if outcome.verdict == "exact":
            lines += [
                "",
                f"Survivor: {outcome.model}, {outcome.compiler}, {outcome.setting.npu}, {outcome.setting.goal}",
                f"  {outcome.description}",
                f"  {outcome.change}",
                f"  again: {outcome.model} --compilers {outcome.compiler} --kinds {outcome.kind}"
                f" --count {plan.count} --seed {plan.seed} --save DIR",
            ]
    return "\n".join(lines)


def try_model(path: Path, plan: Plan) -> Results:
    logging.getLogger("markeb").setLevel(logging.ERROR)
    try:
        results = Trial(path.stem, path.read_bytes(), plan).run()
    except Exception as error:
        raise RuntimeError(f"the trial of {path} failed") from error
    exact = sum(outcome.verdict == "exact" for outcome in results.outcomes)
    print(f"{path.stem}: {len(results.outcomes)} mutants, {exact} called exact", file=sys.stderr)
    return results


def main(words: list[str] | None = None) -> int:
    parser = argparse.ArgumentParser(prog="python -m tests.mutation", description=__doc__)
    parser.add_argument(
        "models", nargs="*", help=".tflite files, or names in ../shared/models; by default all of those"
    )
    parser.add_argument("--count", type=int, default=Plan.count, help="mutants for each model, compiler and kind")
    parser.add_argument("--seed", type=int, default=Plan.seed, help="of the mutants, the inputs and each model's NPU")
    parser.add_argument("--compilers", nargs="+", choices=COMPILERS, default=COMPILERS)
    parser.add_argument("--kinds", nargs="+", choices=KINDS, default=KINDS)
    parser.add_argument("--jobs", type=int, default=1, help="how many models to try at once")
    parser.add_argument("--save", type=Path, metavar="DIR", help="write each survivor's source and compiled file")
    arguments = parser.parse_args(words)
    folder = paths.SHARED / "models"
    models = [Path(name) if name.endswith(".tflite") else folder / f"{name}.tflite" for name in arguments.models]
    models = models or sorted(folder.glob("*.tflite"))
    if not models:
        parser.error(f"{folder} has no models; name some .tflite files")
    if missing := [path for path in (*models, probe.TOOL) if not path.is_file()]:
        parser.error(f"{missing[0]} does not exist" + "; build the tests first" * (missing[0] == probe.TOOL))
    if min(arguments.count, arguments.jobs) < 1 or arguments.seed < 0:
        parser.error("--count and --jobs must be at least 1, and --seed at least 0")

    plan = Plan(arguments.count, arguments.seed, tuple(arguments.compilers), tuple(arguments.kinds), arguments.save)
    total = Results()
    with ProcessPoolExecutor(arguments.jobs) as pool:
        for results in pool.map(try_model, models, [plan] * len(models)):
            total.outcomes += results.outcomes
            total.left_out += results.left_out
            total.uncounted += results.uncounted
    print(describe(total, plan))
    shares = {name: caught([o for o in total.outcomes if o.compiler == name]) for name in plan.compilers}
    return int(any(share < GOALS[name] for name, share in shares.items()))


if __name__ == "__main__":
    sys.exit(main())
