"""`jointie mln`: Tuffy's command line, with our engine behind it."""

from __future__ import annotations

import gc
import json
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, TextIO

import typer
from typer import Option
from typer.core import TyperGroup, TyperOption

from jointie.cli.options import given
from jointie.mln.errors import InputError
from jointie.mln.files import check_output, writing
from jointie.mln.formats.tuffy.flags import sift
from jointie.mln.notes import Notes

if TYPE_CHECKING:
    from jointie.mln.formats.tuffy.query import Query
    from jointie.mln.instance import Evidence
    from jointie.mln.language.syntax import Program

# Our own solvers always hold an answer, so they can stop early. The others take longer per part.
QUICK_SOLVERS, QUICK_SECONDS, SLOW_SECONDS = ("auto", "search"), 20, 600


class _TuffyFlags(TyperGroup):
    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        options = (option for option in self.get_params(ctx) if isinstance(option, TyperOption))
        takes_value = {name: not option.is_flag for option in options for name in option.opts}
        kept, ctx.obj = sift(args, takes_value)
        return super().parse_args(ctx, kept)


command = typer.Typer(cls=_TuffyFlags, no_args_is_help=True, subcommand_metavar="")
SETTINGS = {"help_option_names": ["--help", "-help"]}


def _files(*names: str, help: str) -> Any:
    return Option(*names, metavar="FILES", help=f"{help}, with commas between files.")


@command.callback(invoke_without_command=True, context_settings=SETTINGS)
def mln(
    context: typer.Context,
    rules: Annotated[str, _files("-i", "-mln", help="The program")],
    facts: Annotated[str, _files("-e", "-evidence", help="The evidence")] = "",
    query_files: Annotated[str, _files("-queryFile", help="The query")] = "",
    atoms: Annotated[str, Option("-q", "-query", help="More predicates or atoms to query.")] = "",
    out: Annotated[
        str | None, Option("-r", "-o", "-result", metavar="FILE", help="Default: standard output.")
    ] = None,
    closed: Annotated[str, Option("-cw", "-closedWorld", help="Predicates to close.")] = "",
    marginal: Annotated[bool, Option("-marginal", help="Probabilities instead of MAP.")] = False,
    dual: Annotated[bool, Option("-dual", help="Both, in FILE.map and FILE.marginal.")] = False,
    sample: Annotated[bool, Option("--sample", help="Sample even where exact is easy.")] = False,
    samples: Annotated[
        int | None, Option("-mcsatSamples", min=1, help="Default: until the error is small.")
    ] = None,
    least: Annotated[float, Option("-minProb", help="Leave out less likely atoms.")] = 0,
    prolog: Annotated[
        bool, Option("-printResultsAsPrologFacts", help="Write marginals as facts.")
    ] = False,
    learn: Annotated[bool, Option("-learnwt", help="Learn to predict the query.")] = False,
    iterations: Annotated[int, Option("-dMaxIter", min=1, help="Most steps of learning.")] = 500,
    evaluate: Annotated[
        str | None, Option(metavar="FILE", help="Print the cost of the answer in this file.")
    ] = None,
    k_best: Annotated[int | None, Option(min=1, metavar="K", help="The K best answers.")] = None,
    least_violating: Annotated[
        bool, Option("--least-violating", help="Break as few hard rules as possible.")
    ] = False,
    solver: Annotated[str, Option(metavar="NAME", help="See 'jointie solvers'.")] = "auto",
    config: Annotated[
        str | None, Option("-conf", metavar="FILE", help="Tuffy's config, for --solver tuffy.")
    ] = None,
    time_limit: Annotated[
        float | None,
        Option(
            "--time-limit",
            "-timeout",
            metavar="SECONDS",
            help=f"inf is no limit. Default, for a search: {QUICK_SECONDS} with "
            f"{' and '.join(QUICK_SOLVERS)}, else {SLOW_SECONDS}.",
        ),
    ] = None,
    max_size: Annotated[int | None, Option(min=1, help="Refuse a larger grounding.")] = None,
    seed: Annotated[int, Option(min=0, max=2**31 - 1, help="For local search and sampling.")] = 0,
    threads: Annotated[int | None, Option("-threads", min=1, help="Default: all cores.")] = None,
    stats: Annotated[
        str | None, Option(metavar="FILE", help="Write status, cost and times as JSON.")
    ] = None,
    gz: Annotated[bool, Option("-gz", help="Compress the result, as FILE.gz.")] = False,
    dribble: Annotated[str | None, Option("-dribble", metavar="FILE", help="Copy the log.")] = None,
) -> None:
    """Markov logic inference and learning, with Tuffy's flags and file formats."""
    modes = {
        "-dual" if dual else "-marginal": dual or marginal or sample,
        "-learnwt": learn,
        "--evaluate": evaluate,
        "--k-best": k_best,
    }
    _check_flags([flag for flag, on in modes.items() if on], least_violating, out, time_limit)
    if out and gz and not out.endswith(".gz"):
        out += ".gz"
    map_out, marginal_out = (f"{out}.map", f"{out}.marginal") if dual else (out, out)
    log = _Log(sys.stderr if evaluate or out in (None, "-") else sys.stdout)
    ignored = [*context.obj, "-conf"] if config and solver != "tuffy" else context.obj
    if ignored:
        log.say(f"note: jointie has no use for Tuffy's {', '.join(ignored)}", sys.stderr)

    with _without_collector():
        from jointie.mln.engine import Engine
        from jointie.mln.formats.tuffy.job import MlnCommand, NoAnswer
        from jointie.mln.formats.tuffy.solver import Tuffy
        from jointie.mln.inference.choice import solver_of

        chosen_solver = Tuffy(config) if solver == "tuffy" else solver_of(solver)
        program, evidence, query = _read(rules, closed, facts, query_files, atoms, learn, log.notes)
        _check_outputs([*{map_out, marginal_out}, stats, dribble])
        engine = Engine(
            program,
            chosen_solver,
            seed=seed,
            threads=threads or os.cpu_count() or 1,
            least_violating=least_violating,
            **given(time_limit=time_limit, max_size=max_size),
        )
        patience = QUICK_SECONDS if solver in QUICK_SOLVERS else SLOW_SECONDS
        searcher = replace(engine, time_limit=time_limit or patience)
        job, code = MlnCommand(engine, searcher, evidence, query, log.say, log.notes), 0
        try:
            if learn:
                job.learn(out, iterations)
            elif evaluate:
                print(job.evaluate(evaluate))
            elif k_best:
                job.k_best(out, k_best)
            elif dual or not (marginal or sample):
                job.map(map_out)
            if dual or marginal or sample:
                job.marginals(marginal_out, sample, samples, least, prolog)
        except NoAnswer as failure:
            log.say(f"error: {failure}", sys.stderr)
            code = failure.code
    for name, text in ((stats, json.dumps(job.stats) + "\n"), (dribble, log.text())):
        if name:
            with writing(name) as file:
                file.write(text)
    raise typer.Exit(code)


class _Log:
    """Scripts read Tuffy's log from standard output, unless the result goes there."""

    def __init__(self, stream: TextIO) -> None:
        self.notes = Notes()
        self._stream = stream
        self._lines: list[str] = []

    def say(self, line: str, stream: TextIO | None = None) -> None:
        self._lines.append(line)
        print(line, file=stream or self._stream)

    def text(self) -> str:
        warnings = (f"warning: {note}" for note in self.notes.summary())
        return "".join(f"{line}\n" for line in (*warnings, *self._lines))


def _check_flags(
    modes: list[str], least_violating: bool, out: str | None, time_limit: float | None
) -> None:
    if len(modes) > 1:
        raise InputError(f"{' and '.join(modes)} cannot be used together")
    if least_violating and modes in (["-learnwt"], ["--evaluate"]):
        raise InputError(f"{modes[0]} and --least-violating cannot be used together")
    if modes == ["-dual"] and not out:
        raise InputError("-dual writes two files, so it needs -r FILE")
    if time_limit is not None and not time_limit > 0:
        raise InputError(f"the time limit must be more than 0 seconds, found {time_limit:g}")


def _check_outputs(names: list[str | None]) -> None:
    """Now, rather than after a long search."""
    files: set[Path] = set()
    for path in (Path(name) for name in names if name and name != "-"):
        if path.is_dir():
            raise InputError(f"{path} is a folder; name a file to write")
        if path.is_file() or not path.exists():  # a stream may take several outputs
            check_output(path)
            if path.resolve() in files:
                raise InputError(f"{path} is named for two outputs, so one would be lost")
            files.add(path.resolve())


def _read(
    rules: str, closed: str, facts: str, query_files: str, atoms: str, learn: bool, notes: Notes
) -> tuple[Program, Evidence, Query]:
    from jointie.mln.formats.relatives.databases import read_databases
    from jointie.mln.formats.relatives.programs import load_any_program
    from jointie.mln.formats.tuffy.job import open_evidence_notes, with_closed
    from jointie.mln.formats.tuffy.query import Query

    program, translated = load_any_program(_listed(rules), learn)
    if program.thresholds:
        raise InputError("#threshold is for 'jointie decode'; here, use -marginal with -minProb")
    program = with_closed(program, _listed(closed))
    query = Query(program, _listed(query_files), atoms)
    if not query.predicates:
        raise InputError("nothing is queried; give a query with -queryFile or -q PREDICATE")
    evidence = read_databases(_listed(facts), program, query.predicates if learn else ())
    if evidence.further and not learn:
        count = len(evidence.worlds)
        raise InputError(f"the evidence has {count:,} databases; only -learnwt takes several")
    starless = len(program.open_predicates) == len(program.predicates)
    if (translated or starless) and not learn:  # learning says so itself
        notes.warn(open_evidence_notes(program, evidence, query))
    return program, evidence, query


def _listed(names: str) -> list[str]:
    return [name.strip() for name in names.split(",") if name.strip()]


@contextmanager
def _without_collector() -> Iterator[None]:
    """Evidence is many small tuples and no cycles; searching them for garbage doubles the time."""
    gc.disable()
    try:
        yield
    finally:
        gc.enable()
