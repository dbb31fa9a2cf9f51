"""`blink check`: read a file of items as a study would, and say what was understood."""

import argparse
import textwrap
from collections import Counter
from typing import TYPE_CHECKING, Any

from blink.errors import BlinkError

if TYPE_CHECKING:
    from blink.data.dataset import Dataset
    from blink.data.items import Item
    from blink.data.settings import DatasetSettings


def register(commands: Any) -> None:
    parser = commands.add_parser("check", help="read a file of items and say what was understood")
    parser.add_argument(
        "items",
        metavar="ITEMS",
        help="a JSON, JSON Lines, CSV, TSV, Excel or Parquet file, or a folder saved by datasets",
    )
    parser.add_argument(
        "--show", type=int, default=1, metavar="N", help="print the first N prompts (default: 1)"
    )
    same = parser.add_argument_group("as the data set's settings of the same names")
    same.add_argument("--hub", action="store_true", help="ITEMS is a data set's id on the hub")
    same.add_argument(
        "--columns", nargs="+", default=[], metavar="FIELD=COLUMN", help="such as question=query"
    )
    for name in ("subset", "split", "revision", "image-folder", "reward-threshold"):
        same.add_argument(f"--{name}")
    parser.set_defaults(run=run)


def run(arguments: argparse.Namespace) -> None:
    from blink.data.dataset import open_dataset

    with open_dataset(arguments.items, _settings(arguments)) as dataset:
        print(_summary(dataset))
        for item in sorted(dataset.items, key=lambda item: item.row)[: arguments.show]:
            print(_example(item))
    print("\nNo problems found.")


def _settings(arguments: argparse.Namespace) -> DatasetSettings:
    from pydantic import ValidationError

    from blink.data.settings import DatasetSettings

    pairs = (pair.partition("=") for pair in arguments.columns)
    names = ("subset", "split", "revision", "image_folder", "reward_threshold")
    values = {name: getattr(arguments, name) for name in names}
    values["hub" if arguments.hub else "path"] = arguments.items
    values["columns"] = {field: column.split(",") if column else None for field, _, column in pairs}
    try:
        return DatasetSettings(**values)
    except ValidationError as error:
        first = error.errors()[0]
        message = first["msg"].removeprefix("Value error, ")
        raise BlinkError(": ".join([*map(str, first["loc"][:1]), message])) from None


def _example(item: Item) -> str:
    from blink.data.settings import PromptSettings

    texts, order = item.turn(PromptSettings())
    marks = [f"[image {index + 1}]\n" for index in order]
    turn = "".join(text + mark for text, mark in zip(texts, [*marks, ""], strict=True))
    first = item.rollouts[0] if item.rollouts else None
    parts = {
        f"\nItem {item.id} is asked as": turn,
        "after the system message": item.system,
        f"and its answer is{' any of' * (len(set(item.answers)) > 1)}": "\n".join(
            dict.fromkeys(item.answers)
        ),
        "and its first response begins": first
        and (first.text[:200] if first.text else str(list((first.token_ids or [])[:20]))),
    }
    return "\n".join(
        f"{heading}\n{textwrap.indent(text, '  ')}" for heading, text in parts.items() if text
    )


def _summary(dataset: Dataset) -> str:
    items = dataset.items
    sizes = sorted(
        ((p.width, p.height) for p in dataset.pictures.values()), key=lambda s: s[0] * s[1]
    )
    smallest, largest = (f"{width}×{height}" for width, height in (sizes[0], sizes[-1]))
    options = Counter(len(item.choices) for item in items if item.answers)
    answers = [
        f"{count} with {length} choices" if length else f"{count} free-form"
        for length, count in sorted(options.items())
    ]
    verdicts = Counter(rollout.correct for item in items for rollout in item.rollouts)
    kinds = {True: "right", False: "wrong", None: "to be graded"}
    responses = [
        f"{verdicts[verdict]} {kind}" for verdict, kind in kinds.items() if verdicts[verdict]
    ]
    categories = Counter(item.category or "none" for item in items)
    commonest = [f"{name} ({count})" for name, count in categories.most_common(8)]
    facts = {
        "revision": dataset.revision,
        "items": len(items),
        "pictures": f"{len({p.key for p in dataset.pictures.values()})}, {smallest} to {largest}",
        "answers": ", ".join(answers) or "none",
        "responses": ", ".join(responses) or None,
        "with boxes": sum(bool(item.boxes) for item in items),
        "groups": len(set(dataset.groups())),
        "categories": ", ".join(commonest) + (", …" if len(categories) > 8 else ""),
    }
    lines = [f"{name:<12}{fact}" for name, fact in facts.items() if fact is not None]
    return "\n".join([*lines, *dataset.notes])
