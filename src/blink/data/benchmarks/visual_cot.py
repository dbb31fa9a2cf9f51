"""Visual-CoT's TextVQA questions with evidence boxes (Shao et al., 2024), for calibration."""

from dataclasses import replace
from pathlib import Path

from blink.data.check import in_fractions
from blink.data.fields import Box, as_boxes
from blink.data.items import Item, ItemList
from blink.data.pictures import load_picture
from blink.data.rows import read_rows
from blink.data.sampling import sample_order
from blink.data.settings import DatasetSettings
from blink.errors import BlinkError
from blink.files import atomic
from blink.progress import progress

REVISION = "83212ae474ab46b70048a6df6a386cff6589ff92"
_ROWS = Path("viscot_benchmark/benchmark_det/textvqa.jsonl")
ROWS_URL = f"https://raw.githubusercontent.com/deepcs233/Visual-CoT/{REVISION}/{_ROWS.as_posix()}"
# Visual-CoT's own copy of the pictures is one 139 GB archive. TextVQA took them from Open Images.
PICTURES_URL = "https://open-images-dataset.s3.amazonaws.com/train"
_GONE = (403, 404, 410)  # S3 answers 403 for a missing key
_REMEDY = (
    f"Put {ROWS_URL} and the pictures that it names in one folder, "
    "and set `local` to that folder for this data set."
)


def load(settings: DatasetSettings) -> ItemList:
    """The first items in sample order whose picture still exists at the size of the labels."""
    assert settings.size
    folder = settings.local or _cache()
    index = _obtain(_ROWS, folder, None if settings.local else ROWS_URL)
    if index is None:
        raise BlinkError(f"Visual-CoT's textvqa.jsonl was not found. {_REMEDY}")
    sizes = _read(index)
    sample, passed_over = ItemList(), 0
    with progress("fetch visual_cot", settings.size) as count:
        for item in sample_order(sizes, settings.seed):
            named = Path(str(item.images[0]))
            path = _obtain(
                named, folder, None if settings.local else f"{PICTURES_URL}/{named.name}"
            )
            if path is None or _size(path) != sizes[item]:
                passed_over += 1
                continue
            sample.items.append(replace(item, images=(path,)))
            count.done += 1
            if len(sample.items) == settings.size:
                break
    if not sample.items:
        raise BlinkError(f"None of Visual-CoT's pictures could be had. {_REMEDY}")
    if passed_over:
        sample.notes.append(f"Passed over {passed_over} whose picture is gone or has changed.")
    return sample


def _read(index: Path) -> dict[Item, tuple[int, int]]:
    """Each item, with the size of the picture on which its box was drawn."""
    sizes = {}
    for number, row, *_ in read_rows(index, ()):
        try:
            width, height = int(row["width"]), int(row["height"])
            [box] = as_boxes(row["bbox"])
            x0, y0, x1, y1 = in_fractions(box, width, height)[1:]
            clipped = Box(0, x0 * width, y0 * height, x1 * width, y1 * height)
            images = (Path(row["img_path"]),)
            item = Item(
                row["question_id"], images, row["expression"], (), boxes=(clipped,), row=number
            )
        except (KeyError, TypeError, ValueError, BlinkError) as error:
            raise BlinkError(
                f"{index}, row {number}, is not laid out as blink expects: {error!r}. {_REMEDY}"
            ) from error
        sizes[item] = (width, height)
    return sizes


def _obtain(named: Path, folder: Path, url: str | None) -> Path | None:
    """A file lies in the folder itself, or where Visual-CoT's own layout has it."""
    for path in (folder / named.name, folder / named):
        if path.is_file():
            return path
    path = folder / named.name
    return path if url and _fetch(url, path) else None


def _size(path: Path) -> tuple[int, int] | None:
    try:
        return load_picture(path).size
    except BlinkError:
        return None


def _cache() -> Path:
    from huggingface_hub import cached_assets_path

    return Path(cached_assets_path("blink", "visual_cot", REVISION))


def _fetch(url: str, path: Path) -> bool:
    """False if the file is gone. Any other failure stops the run, or it would change the sample."""
    import httpx

    try:
        response = httpx.get(url, follow_redirects=True, timeout=60)
        if response.status_code in _GONE:
            return False
        response.raise_for_status()
    except httpx.HTTPError as error:
        raise BlinkError(
            f"{url} could not be downloaded: {error}\nRun again to resume. Or: {_REMEDY}"
        ) from error
    with atomic(path) as scratch:
        scratch.write_bytes(response.content)
    return True
