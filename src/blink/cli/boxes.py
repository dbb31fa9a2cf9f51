"""`blink boxes`: look at evidence boxes, and move them to and from labelling tools."""

import argparse
from pathlib import Path
from typing import TYPE_CHECKING, Any

from blink.errors import BlinkError

if TYPE_CHECKING:
    from blink.boxes.entries import Entry


def register(commands: Any) -> None:
    boxes = commands.add_parser("boxes", help="show, export and import evidence boxes")
    actions = boxes.add_subparsers(title="actions", metavar="ACTION", required=True)
    sheet = actions.add_parser("sheet", help="draw contact sheets of the items and their boxes")
    export = actions.add_parser("export", help="write the items as Label Studio tasks")
    import_ = actions.add_parser("import", help="add a COCO or Label Studio export to a box file")
    for parser, run in ((sheet, _sheet), (export, _export), (import_, _import)):
        parser.add_argument(
            "items",
            type=Path,
            metavar="ITEMS",
            help="a file of items, or a study's datasets/<name>/items.parquet",
        )
        parser.set_defaults(run=run)
    for parser in (sheet, export):
        parser.add_argument("--out", type=Path, required=True, metavar="DIR")
        parser.add_argument("--boxes", type=Path, metavar="FILE", help="a box file to show")
        parser.add_argument("--ids", nargs="+", metavar="ID", help="only these items")
    sheet.add_argument(
        "--attention",
        type=Path,
        metavar="FILE",
        help="a cell's attention.parquet: also shade the visual tokens that the boxes select",
    )
    sheet.add_argument("--ruler", action="store_true", help="rule each picture in tenths")
    sheet.add_argument(
        "--font", dest="typeface", type=Path, metavar="FILE", help="for captions in, say, Chinese"
    )
    sheet.add_argument("--columns", type=int, choices=range(1, 9), default=3, metavar="1-8")
    sheet.add_argument(
        "--side", type=int, choices=(384, 512, 768, 1024), default=512, help="of a picture, in px"
    )
    import_.add_argument("annotations", type=Path, metavar="EXPORT", help="the tool's JSON file")
    import_.add_argument("--out", type=Path, required=True, metavar="FILE", help="the box file")
    import_.add_argument(
        "--labelled-by", required=True, metavar="WHO", help='such as "person: A. Roy" or "model: X"'
    )


def _chosen(entries: list[Entry], ids: list[str] | None) -> list[Entry]:
    by_id = {entry.id: entry for entry in entries}
    if unknown := [name for name in ids or () if name not in by_id]:
        raise BlinkError(f"No item has the id {', '.join(unknown)}.")
    return [by_id[name] for name in ids or by_id]


def _sheet(arguments: argparse.Namespace) -> None:
    from blink.attention.schema import ATTENTION
    from blink.boxes.entries import open_entries
    from blink.boxes.sheet import write_sheets

    with open_entries(arguments.items, arguments.boxes) as everything:
        entries, tokens = _chosen(everything, arguments.ids), {}
        if arguments.attention:
            shown = {entry.id: entry.prompt_key for entry in entries}
            columns = ["id", "prompt_key", "skipped", "rects", "rect_picture"]
            tokens = {
                row["id"]: row
                for row in ATTENTION.rows(arguments.attention, columns)
                if not row["skipped"] and shown.get(row["id"]) == row["prompt_key"]
            }
            if not tokens:
                raise BlinkError(
                    f"{arguments.attention} is of other prompts. "
                    "Give the items.parquet of the same study and data set."
                )
        layout = {
            name: getattr(arguments, name) for name in ("columns", "side", "ruler", "typeface")
        }
        pages = write_sheets(entries, tokens, arguments.out, **layout)
    print(f"Drew {len(entries)} items on {len(pages)} sheets in {arguments.out}.")


def _export(arguments: argparse.Namespace) -> None:
    from blink.boxes.entries import open_entries
    from blink.boxes.exchange import export_tasks

    with open_entries(arguments.items, arguments.boxes) as entries:
        count = export_tasks(_chosen(entries, arguments.ids), arguments.out)
    print(f"Wrote {count} tasks, their pictures and interface.xml to {arguments.out}.")


def _import(arguments: argparse.Namespace) -> None:
    from blink.boxes.entries import open_entries
    from blink.boxes.exchange import import_boxes
    from blink.boxes.labels import read_labels, write_labels

    if not arguments.labelled_by.strip() or arguments.out.suffix != ".jsonl":
        raise BlinkError("--labelled-by needs a name, and --out a file that ends in .jsonl.")
    before = read_labels(arguments.out) if arguments.out.exists() else {}
    with open_entries(arguments.items) as entries:
        new = import_boxes(arguments.annotations, entries, arguments.labelled_by)
    write_labels(arguments.out, before | new)
    replaced = len(new.keys() & before.keys())
    print(
        f"{arguments.out}: added {len(new) - replaced} items, replaced {replaced}, "
        f"kept {len(before) - replaced}."
    )
