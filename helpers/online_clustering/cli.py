"""The command line: reproduce the study, measure learners on data, or copy the notebooks out."""

import argparse
import io
import sys
import warnings
from functools import partial
from pathlib import Path

from .app import reproduce
from .catalogue import ALL_LEARNERS, SOURCES, named
from .checks import InputError, one_of
from .files import folder_name
from .game import Source
from .objectives import LOSS_NAMES, loss_named
from .reading import Table, read
from .regret.cache import versions
from .regret.compare import compare
from .regret.inputs import Learners, is_file
from .results import storage, tables

DEFAULT_K = 3
FIGURES = ["regret.png", "regret.pdf", "regret.svg"]
READING = ["columns", "scale", "drop_incomplete", "separator", "decimal", "header", "encoding"]


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser("online-clustering", description=__doc__, allow_abbrev=False)
    version = versions().get("online-clustering", "not installed")
    parser.add_argument("--version", action="version", version=version)
    commands = parser.add_subparsers(dest="command", required=True)
    command = partial(commands.add_parser, allow_abbrev=False)  # --seed must not mean --seeds

    add = command("reproduce", help="run the package's notebooks into a folder").add_argument
    add("names", nargs="*", metavar="NOTEBOOK", help="fig1, tournament, all; default: fig1 to fig9")
    add("--quick", action="store_true", help="short horizons and few seeds")
    add("-p", nargs=2, action="append", default=[], metavar=("NAME", "VALUE"), help="a parameter")
    add("--no-cache", action="store_true", help="recompute every run")
    add("--out", type=Path, default=Path("figures"), metavar="DIR", help="default: figures")

    run = command("run", help="measure learners on a stream or a file")
    add = run.add_argument
    add(
        "data",
        metavar="DATA",
        help=f"a file of points (CSV, xlsx and more), or {', '.join(SOURCES)}",
    )
    add("--k", type=float, help=f"clusters; default: the stream's own, or {DEFAULT_K}")
    add(
        "--learner",
        action="append",
        metavar="NAME",
        help=f"{', '.join(ALL_LEARNERS)}; default: ftl. Repeat it for several. Yours needs Python",
    )
    add("--memory", type=float, metavar="M", help="the most weighted points that ftl keeps")
    add("--half-life", type=float, metavar="H", help="rounds in which a point's weight halves")
    add("--loss", choices=LOSS_NAMES, default="kmeans", help="kmeans (default), or a mixture")
    add("--variance-floor", type=float, metavar="V", help="a mixture's least variance")
    add("--horizon", type=float, metavar="T", help="default: all rows, or 10,000")
    add("--seeds", type=float, default=1, metavar="N")
    add("--order", choices=["given", "shuffle"], help="default: given for a file")
    add("--window", type=float, metavar="W", help="a new comparator every W rounds, for drift")
    add("--against", metavar="NAME", help="also show each learner's difference from this one")
    add("--effort", type=float, default=1, metavar="E", help="scales the comparator's search")
    add("--jobs", type=int, default=1, metavar="N", help="processes; -1 uses every core")
    add("--scheduler", metavar="ADDRESS", help="run on this Dask cluster")
    add("--no-cache", action="store_true", help="recompute every run")
    add("--out", type=Path, metavar="DIR", help="default: results/NAME")
    add = run.add_argument_group("reading a file").add_argument
    add("--columns", metavar="A,B", help="names, or positions from 1")
    add("--scale", choices=["standard", "range"])
    add("--drop-incomplete", action="store_true", default=None, help="skip rows with a bad cell")
    add("--separator", help="a character, tab or space")
    add("--decimal", help="a point or a comma")
    add("--header", action=argparse.BooleanOptionalAction, help="whether a row names the columns")
    add("--encoding")

    add = command("notebooks", help="copy the notebooks into a folder").add_argument
    add("folder", type=Path, metavar="DIR")
    return parser


def _run(args: argparse.Namespace, heard: list[warnings.WarningMessage]) -> None:
    from .results.plots import panels, plot_regret, render

    options = {name: value for name in READING if (value := getattr(args, name)) is not None}
    data: Table | Source
    if is_file(args.data):
        data = read(args.data, **options)
        own_k = None
        print(data, flush=True)
    elif options:
        raise InputError(f"--{next(iter(options)).replace('_', '-')} is for files, not for streams")
    else:
        data = named(args.data)
        own_k = data.k
    k = args.k if args.k is not None else own_k or DEFAULT_K
    out = args.out or Path("results", folder_name(Path(data.name).stem))
    storage.check_target(out, [storage.MANIFEST, *storage.TABLES, *FIGURES])
    learners = [name.lower() for name in args.learner or ["ftl"]]
    against = args.against and one_of("learner", args.against, ALL_LEARNERS)
    if against and not set(learners) - {against}:
        raise InputError(f"--against {against} needs another learner: add one with --learner")
    learners += [against] if against and against not in learners else []
    result = compare(
        _with_limits(learners, args),
        data,
        loss_named(args.loss, k, args.variance_floor),
        horizon=args.horizon,
        seeds=args.seeds,
        order=args.order,
        window=args.window,
        effort=args.effort,
        jobs=args.jobs,
        scheduler=args.scheduler,
        cache=not args.no_cache,
    )
    print(repr(result).replace(f"{data}\n", ""))  # the table has been printed already
    if against:
        rival = result.marked(against)
        print(f"\nMean final regret less that of {rival}, paired by seed, with its 95% interval:")
        differences = result.against(against).dropna(axis=1, how="all")
        print(differences.to_string(float_format=tables.number, na_rep="-"))
    for note in dict.fromkeys(str(warning.message) for warning in heard):
        if note not in result.settings["notes"]:  # the summary above has printed those
            print(note)
    figure, axes = panels(3 if against else 2)
    plot_regret(result, axes[0])
    plot_regret(result, axes[1], xscale="linear", legend=False)
    if against:
        plot_regret(result, axes[2], against=against, legend=False)
    pictures = {name: render(figure, name.partition(".")[2]) for name in FIGURES}
    storage.save(out, result.settings, result.runs, pictures)
    print(f"Saved in {out}")


def _with_limits(learners: list[str], args: argparse.Namespace) -> Learners:
    limits = {n: value for n in ("memory", "half_life") if (value := getattr(args, n)) is not None}
    if not limits:
        return learners
    # If both play, ftl keeps every point, so that it shows what the limits cost.
    limited = "bounded-ftl" if "bounded-ftl" in learners else "ftl"
    if limited not in learners:
        raise InputError(f"--{min(limits).replace('_', '-')} needs --learner ftl")
    return {name: name for name in learners} | {limited: ALL_LEARNERS[limited](**limits)}


def main(argv: list[str] | None = None) -> int:
    if isinstance(sys.stdout, io.TextIOWrapper):  # the terminal may lack a name's letters
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        args = _parser().parse_args(argv)
        if args.command == "run":
            with warnings.catch_warnings(record=True) as heard:
                warnings.simplefilter("always", UserWarning)
                _run(args, heard)
        elif args.command == "reproduce":
            reproduce.reproduce(args.names, args.quick, dict(args.p), args.out, not args.no_cache)
        else:
            reproduce.copy_notebooks(args.folder)
    except (InputError, OSError, reproduce.NotebookError) as error:
        print(f"error: {error}", file=sys.stderr)
        return 1 if isinstance(error, reproduce.NotebookError) else 2
    except KeyboardInterrupt:
        print("interrupted", file=sys.stderr)
        return 130
    return 0
