"""The `find_label` task, for calibration: read one of several scattered signs."""

from random import Random

from blink.data.tasks.canvas import COLOURS, INK, Canvas, Figure, Rect

_WORDS = ["Gate", "Room", "Dock", "Lane", "Seat", "Floor", "Route", "Desk", "Track", "Hall"]


def scattered_signs(rng: Random) -> tuple[Canvas, list[tuple[str, str, str, Rect]]]:
    """Each sign's colour, word, number and place. No place is likelier than another."""
    canvas, count = Canvas("Signs", background="#f4f1ea"), rng.randint(4, 5)
    signs = []
    for slot, colour, word, number in zip(
        rng.sample(range(9), count),
        rng.sample(list(COLOURS), count),
        rng.sample(_WORDS, count),
        rng.sample(range(10, 100), count),
        strict=True,
    ):
        x = 88 + 168 * (slot % 3) + rng.randint(-16, 16)
        y = 140 + 146 * (slot // 3) + rng.randint(-16, 16)
        rect = canvas.rectangle((x - 60, y - 48, x + 60, y + 48), COLOURS[colour], INK, radius=10)
        canvas.text((x, y - 22), word, 28, bold=True, colour="white")
        canvas.text((x, y + 18), str(number), 42, bold=True, colour="white")
        signs.append((colour, word, str(number), rect))
    return canvas, signs


def by_word(rng: Random) -> Figure:
    canvas, [(_, word, number, rect), *_] = scattered_signs(rng)
    return Figure(canvas, f"What number is on the sign that says {word}?", number, [rect])


def by_colour(rng: Random) -> Figure:
    canvas, [(colour, _, number, rect), *_] = scattered_signs(rng)
    return Figure(canvas, f"What number is on the {colour} sign?", number, [rect])
