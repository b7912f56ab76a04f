"""Time every command, function, page and served request, at two sizes and beside the last release.

    git worktree add ../release 849aa00
    uv run python benchmarks/features.py SYNTHEA_EXPORT BIOMEDICAL_FILES --release ../release [--only NAME ...]

Both inputs are multiplied from the export. The large one has ten times the patients, cells, notes and database rows.
Models are scripted, on loopback. Both checkouts run in this environment, with their bytecode compiled. It prints a
Markdown table, and exits with 1 if a feature fails, or has neither a row nor a reason in `feature_table.py`.
"""

import argparse
import compileall
import inspect
import sys
import sysconfig
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from statistics import median

import click
import polars as pl
from clients import browser_page
from feature_table import FEATURES, NOT_TIMED, Feature
from measuring import verdict
from multiply import multiply
from workbench import CHECKOUT, Size, Timing, Workbench, cpu_seconds, script

import ehr_pipeline
from ehr_pipeline import cli
from ehr_pipeline_tests.endpoint import Endpoint
from ehr_pipeline_tests.servers import free_port

SIZES = {"small": 1, "large": 10}
BY_NAME = {feature.name: feature for feature in FEATURES}
Timings = dict[tuple[str, str, str], Timing | None]
"""By a feature's name, a checkout and a size. None is a failure."""


def commands(command: click.Command, name: str) -> Iterator[str]:
    if not isinstance(command, click.Group):
        yield name
        return
    context = click.Context(command)
    for each in command.list_commands(context):
        yield from commands(command.get_command(context, each), f"{name} {each}")


def unaccounted() -> set[str]:
    """The commands and functions that have neither a row nor a reason."""
    functions = (name for name in ehr_pipeline.__all__ if inspect.isfunction(getattr(ehr_pipeline, name)))
    public = {*commands(cli.ehr, "ehr"), *(f"ehr_pipeline.{name}" for name in functions)}
    return public - {name.partition(":")[0] for name in BY_NAME} - set(NOT_TIMED)


def chosen(words: list[str]) -> list[Feature]:
    """The features with any of these words in their names, and those that they need."""
    names = set()
    for name in BY_NAME:
        if not words or any(word in name for word in words):
            while name:
                names.add(name)
                name = BY_NAME[name].needs
    return [feature for feature in FEATURES if feature.name in names]


def time_once(feature: Feature, bench: Workbench) -> Timing:
    if bench.serving != feature.server:
        bench.stop_serving()
    bench.endpoint.requests.clear()
    cpu, started = cpu_seconds(), time.perf_counter()
    if bench.serving != feature.server:
        bench.serve(feature.server)
    return feature.work(bench) or Timing(time.perf_counter() - started, cpu_seconds() - cpu)


def time_all(features: list[Feature], bench: Workbench) -> Iterator[tuple[str, Timing | None]]:
    """Time each in turn. One that fails stops only those that need it."""
    failed = set()
    for feature in features:
        done = bench.folder / f"done {feature.name}"
        if done.exists():
            continue
        try:
            if feature.needs in failed:
                raise RuntimeError(f"it needs {feature.needs}")
            each = [time_once(feature, bench) for _ in range(feature.times)]
        except Exception as error:
            print(f"{bench.folder.name}, {feature.name} FAILED: {error!r}", file=sys.stderr)
            failed.add(feature.name)
            yield feature.name, None
            continue
        if not feature.is_repeatable:
            done.touch()
        timing = Timing(median(one.wall for one in each), median(one.cpu for one in each), each[0].remark)
        print(f"{bench.folder.name}, {feature.name}: {seconds(timing)} {timing.remark}", file=sys.stderr)
        yield feature.name, timing


def seconds(timing: Timing) -> str:
    if timing.wall < 1:
        return f"{1000 * timing.wall:.1f} ({1000 * timing.cpu:.1f}) ms"
    return f"{timing.wall:.2f} ({timing.cpu:.2f}) s"


def ratio(a: Timing | None, b: Timing | None) -> str:
    return f"{a.wall / b.wall:.2f} ({a.cpu / b.cpu:.2f})" if a and b and b.cpu else ""


def show(timings: Timings) -> None:
    print("Each figure is of wall time, with that of CPU time in brackets.\n")
    print("| Feature | Small | Large | Large ÷ small | Today ÷ release, small | Today ÷ release, large |")
    print("|---|--:|--:|--:|--:|--:|")
    for name in dict.fromkeys(name for name, _, _ in timings):
        today, release = ([timings.get((name, who, size)) for size in SIZES] for who in ("today", "release"))
        ratios = [ratio(today[1], today[0]), *map(ratio, today, release)]
        print("|", " | ".join([f"`{name}`", *(seconds(each) if each else "" for each in today), *ratios]), "|")
    print()
    for name, reason in NOT_TIMED.items():
        print(f"`{name}` is not timed: {reason}.")
    for (name, who, size), timing in timings.items():
        if timing is None:
            print(f"`{name}` FAILED ({who}, {size}).")
        elif timing.remark:
            print(f"`{name}` ({size}): {timing.remark}")
        elif who == "release" and (target := BY_NAME[name].target) and (ours := timings.get((name, "today", size))):
            verdict(f"`{name}` ÷ the release's", ours.wall / timing.wall, target)


def prepare(work: Path, export: Path, patients: int, questions: int) -> dict[str, Size]:
    """Both inputs. The patient who is asked about is in both, so that the chart's own size plays no part."""
    folders = {size: work / f"records-{size}" for size in SIZES}
    for size, folder in folders.items():
        if not folder.exists():
            multiply(export, folder, SIZES[size] * patients)
    patient = pl.read_csv(folders["small"] / "patients.csv", infer_schema=False)["Id"].min()
    return {size: Size(folders[size], n * patients, n * questions, patient) for size, n in SIZES.items()}


def measure(arguments: argparse.Namespace, work: Path) -> Timings:
    checkouts = {"today": CHECKOUT} | ({"release": arguments.release.absolute()} if arguments.release else {})
    for folder in (sysconfig.get_path("purelib"), *(each / "ehr_pipeline" for each in checkouts.values())):
        compileall.compile_dir(folder, quiet=2, workers=0)
    port = work / "port"  # a model's address is in its cells' keys
    if not port.exists():
        port.write_text(str(free_port()))
        (work / "biomedical").symlink_to(arguments.biomedical.absolute())
    timings: Timings = {}
    with Endpoint(script, int(port.read_text())) as endpoint:
        for size, inputs in prepare(work, arguments.export, arguments.patients, arguments.questions).items():
            for who, checkout in checkouts.items():
                features = [
                    each
                    for each in chosen(arguments.only)
                    if (each.is_sized or size == "small") and not (each.is_new and who == "release")
                ]
                with browser_page() as page:
                    bench = Workbench(work / f"{who}-{size}", checkout, inputs, endpoint, page)
                    try:
                        timings |= {(name, who, size): timing for name, timing in time_all(features, bench)}
                    finally:
                        bench.stop_serving()
    return timings


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("export", type=Path, help="a folder of Synthea's CSVs")
    parser.add_argument("biomedical", type=Path, help="a folder of files for `ehr knowledge build`")
    parser.add_argument("--release", type=Path, help="a checkout of the last release")
    parser.add_argument("--only", nargs="+", default=[], metavar="NAME", help="all or part of a feature's name")
    parser.add_argument("--patients", type=int, default=100, help="in the small input")
    parser.add_argument("--questions", type=int, default=25, help="in the small input, for each of ten contestants")
    parser.add_argument("--work", type=Path, help="keep the workspaces here, and skip the steps that they have taken")
    arguments = parser.parse_args()
    if missing := unaccounted():
        sys.exit(f"feature_table.py has neither a row nor a reason for: {', '.join(sorted(missing))}")
    if not chosen(arguments.only):
        parser.error(f"No feature has such a name. They are: {'; '.join(BY_NAME)}")
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as scratch:
        work = (arguments.work or Path(scratch)).absolute()
        work.mkdir(parents=True, exist_ok=True)
        timings = measure(arguments, work)
    print(f"The small input has {arguments.patients:,} patients and {10 * arguments.questions:,} cells.", end=" ")
    show(timings)
    sys.exit(None in timings.values())


if __name__ == "__main__":
    main()
