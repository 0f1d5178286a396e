"""jointie run"""

import os
import shlex
import sys
from pathlib import Path
from typing import Annotated

import typer

from jointie.mln.errors import InputError
from jointie.mln.folders import check_replaceable, write_folder
from jointie.runner.stopping import stopping_cleanly

Overrides = Annotated[
    list[str] | None,
    typer.Option(
        "--set",
        metavar="KEY=VALUE",
        help="Override a manifest key, as in seeds=[0,1,2] or experiments.NAME.seeds=[1].",
    ),
]


def one_thread() -> None:
    """Sums depend on how threads divide them, so scores would otherwise depend on the machine."""
    os.environ.setdefault("OMP_NUM_THREADS", "1")


@stopping_cleanly()
def command(
    manifest: Annotated[
        str | None, typer.Argument(help="A TOML file or a shipped name. Without it, lists them.")
    ] = None,
    out: Annotated[
        Path | None, typer.Option(help="The folder for the report. [default: runs/NAME]")
    ] = None,
    jobs: Annotated[
        int | None,
        typer.Option(
            min=1, help="How many processes to use; 1 runs in this one. [default: all cores]"
        ),
    ] = None,
    scheduler: Annotated[
        str | None, typer.Option(metavar="ADDRESS", help="Send the jobs to a Dask scheduler.")
    ] = None,
    overrides: Overrides = None,
    only: Annotated[
        list[str] | None, typer.Option(metavar="NAME", help="Run just this experiment.")
    ] = None,
    publish: Annotated[
        bool,
        typer.Option(
            "--publish",
            help="Also write results.json and report.md to experiments/results/NAME,"
            " without Gurobi's times or this machine's paths.",
        ),
    ] = False,
    or_sample: Annotated[
        bool, typer.Option("--or-sample", help="Run the manifest's sample if a corpus is absent.")
    ] = False,
    retime: Annotated[
        bool,
        typer.Option(
            "--retime", help="Decode again with the cached models and settings, for better times."
        ),
    ] = False,
) -> None:
    """Run the experiments of a manifest, and report their results."""
    one_thread()
    from jointie.runner import manifest as manifests

    if manifest is None:
        for name, path in manifests.shipped().items():
            listed = manifests.load(path)
            mark = f" (no published results: {listed.not_run})" if listed.not_run else ""
            print(f"{name:<32}{listed.title or ''}{mark}")
        return

    from jointie.report import folder, page, saved, terminal
    from jointie.runner import provenance, run

    path = manifests.find(manifest)
    loaded = manifests.load(path, overrides or (), only or ())
    absent = run.absent_corpora(loaded, path) if or_sample else []
    if absent:
        if loaded.sample is None:
            raise InputError(f"there is no {absent[0]}, and {path} names no 'sample'")
        path = manifests.find(loaded.sample, path.parent)
        loaded = manifests.load(path, overrides or (), only or ())
    if loaded.not_run:
        print(f"This manifest has no published results: {loaded.not_run}", file=sys.stderr)
    out = out or Path("runs", path.stem)
    public = Path("experiments", "results", path.stem)
    check_replaceable(out, folder.EVERYTHING)  # better to fail now than after the work
    if publish:
        check_replaceable(public, folder.PUBLISHED)
    out.mkdir(parents=True, exist_ok=True)

    finished = run.run(loaded, path, jobs, scheduler, retime)
    if finished.failures and (out / saved.RESULTS).exists():
        out /= "incomplete"  # earlier results are worth more than these
    results = saved.as_stored(finished.results)
    try:
        write_folder(folder.everything(results, finished.disagreements) | finished.tracebacks, out)
    finally:  # a full disk still leaves the tables and the errors on the screen
        terminal.show_results(results)
        for failure in results.failures:
            more = f" (traceback in {out / failure.traceback})" if failure.traceback else ""
            print(f"error: {failure.job}: {failure.message}{more}", file=sys.stderr)
    print(f"The whole report is {out / page.PAGE}", file=sys.stderr)
    if publish and finished.failures:
        print("Nothing is published, because a job failed.", file=sys.stderr)
    elif publish:
        write_folder(folder.published(provenance.publishable(results, path.parent)), public)
        print(f"Published in {public}", file=sys.stderr)
    if absent:
        names = " ".join(shlex.quote(corpus.name) for corpus in absent)
        print("These are results on sample data. For the real run:")
        print(f"    jointie data fetch {names} && jointie run {shlex.quote(manifest)}")
    raise typer.Exit(finished.exit_code)
