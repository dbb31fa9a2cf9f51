"""`blink analyze`: the statistics tables for any table of signals."""

import argparse
from pathlib import Path

from blink.errors import BlinkError

_OPTIONS = {
    "seed": "seeds every resample and split",
    "resamples": "bootstrap resamples behind each interval",
    "splits": "fits of each probe",
    "coverage": "share of answers accepted when risk and the veto are measured",
    "veto_rate": "share of accepted answers that the veto turns away",
    "quadrant_quantile": "cut-off for confident and for blind",
    "alpha": "significance level",
    "dilution_margin": "largest relative fall that counts as no fading",
}


def register(commands: argparse._SubParsersAction) -> None:
    parser = commands.add_parser(
        "analyze",
        help="compute every statistics table that a table of signals allows",
        description="Compute every statistics table that the columns of FEATURES allow.",
    )
    parser.add_argument(
        "features", metavar="FEATURES", type=Path, help="a .parquet, .csv, .tsv or .jsonl file"
    )
    parser.add_argument(
        "--out", metavar="DIR", type=Path, required=True, help="tables go to DIR/tables"
    )
    parser.add_argument("--baseline", metavar="MODEL", help="compare every other model with this")
    parser.add_argument(
        "--replayed",
        metavar="FEATURES",
        type=Path,
        help="the baseline's responses, read through the other models' weights",
    )
    parser.add_argument(
        "--step",
        metavar="MODEL=N",
        type=_step,
        action="append",
        default=[],
        help="a model's place on the training curve; give it once for each model",
    )
    for name, meaning in _OPTIONS.items():
        parser.add_argument(_flag(name), metavar="X", help=meaning)
    parser.set_defaults(run=run)


def run(arguments: argparse.Namespace) -> None:
    from pydantic import ValidationError

    from blink.stats.analysis import analyze
    from blink.stats.csv import write_csv
    from blink.stats.settings import AnalysisSettings

    given = {name: value for name in _OPTIONS if (value := getattr(arguments, name)) is not None}
    try:
        settings = AnalysisSettings(**given)
    except ValidationError as error:
        fault = error.errors()[0]
        raise BlinkError(f"{_flag(str(fault['loc'][0]))}: {fault['msg']}.") from error
    tables = analyze(
        arguments.features,
        baseline=arguments.baseline,
        steps=dict(arguments.step),
        replayed=arguments.replayed,
        **settings.model_dump(),
    )
    for name, frame in tables.items():
        write_csv(arguments.out / "tables" / f"{name}.csv", frame)
        reasons = frame["reason"].drop_nulls()
        if len(reasons):
            print(f"{name}: gaps in {len(reasons)} of {frame.height} rows ({reasons[0]})")
    print(f"Wrote {len(tables)} tables to {arguments.out / 'tables'}")


def _step(text: str) -> tuple[str, int]:
    model, _, step = text.rpartition("=")
    if not model or not step.isdecimal():
        raise argparse.ArgumentTypeError(f"{text!r} is not of the form MODEL=500")
    return model, int(step)


def _flag(name: str) -> str:
    return "--" + name.replace("_", "-")
