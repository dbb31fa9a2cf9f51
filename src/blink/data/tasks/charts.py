"""Bar and line charts, and the `chart_reading` task: a number read or computed from one."""

from collections.abc import Mapping
from random import Random

from blink.data.tasks.canvas import COLOURS, FAINT, Canvas, Figure, Rect, around

TOPICS = [
    ("Fruit sold (kg)", ["Apple", "Pear", "Plum", "Mango", "Lime", "Peach", "Kiwi"]),
    ("Rainfall by city (mm)", ["Paris", "Rome", "Oslo", "Lima", "Cairo", "Tokyo", "Delhi"]),
    ("Pets seen by the vet", ["Cats", "Dogs", "Birds", "Fish", "Mice", "Frogs"]),
    ("Points by player", ["Anna", "Ben", "Chen", "Dina", "Emil", "Femi", "Gita"]),
    ("Drinks ordered", ["Tea", "Milk", "Juice", "Cola", "Water", "Soda"]),
]
_SERIES = ["Visitors per year", "Orders per year", "Members per year", "Sales per year"]
_LEFT, _RIGHT, _TOP, _BASE = 62, 498, 100, 452


def _height(value: float) -> float:
    return round(_BASE - (_BASE - _TOP) * value / 100)


def _axes(title: str, names: list[str]) -> tuple[Canvas, dict[str, float], dict[str, Rect]]:
    """The empty chart, with each name's place along the axis and the rectangle of its label."""
    canvas = Canvas(title)
    for tick in range(0, 101, 20):
        canvas.line([(_LEFT, _height(tick)), (_RIGHT, _height(tick))], FAINT, 1)
        canvas.text((_LEFT - 8, _height(tick)), str(tick), 17, anchor="rm")
    canvas.line([(_LEFT, _TOP - 10), (_LEFT, _BASE), (_RIGHT, _BASE)])
    step = (_RIGHT - _LEFT) / len(names)
    places = {name: _LEFT + step * (index + 0.5) for index, name in enumerate(names)}
    size = 26 if len(names) < 5 else 22
    labels = {n: canvas.text((x, _BASE + 34), n, size, anchor="ms") for n, x in places.items()}
    return canvas, places, labels


def bar_chart(
    rng: Random, title: str, values: Mapping[str, int], numbered: bool
) -> tuple[Canvas, dict[str, Rect]]:
    """The chart, and for each name the rectangle around its bar and labels."""
    canvas, places, labels = _axes(title, list(values))
    colours = rng.sample(list(COLOURS.values()), len(values))
    if rng.random() < 0.5:
        colours = colours[:1] * len(values)
    half, marks = 140 // len(values), {}
    for (name, value), colour in zip(values.items(), colours, strict=True):
        x, top = places[name], _height(value)
        parts = [labels[name], canvas.rectangle((x - half, top, x + half, _BASE - 1), colour)]
        if numbered:
            parts.append(canvas.text((x, top - 8), str(value), 30, anchor="ms", bold=True))
        marks[name] = around(*parts)
    return canvas, marks


def numbered_bars(rng: Random) -> tuple[Canvas, dict[str, int], dict[str, Rect]]:
    title, names = rng.choice(TOPICS)
    count = rng.randint(3, 5)
    values = dict(zip(rng.sample(names, count), rng.sample(range(11, 99), count), strict=True))
    canvas, marks = bar_chart(rng, title, values, numbered=True)
    return canvas, values, marks


def bar_value(rng: Random) -> Figure:
    canvas, values, marks = numbered_bars(rng)
    name = rng.choice(list(values))
    return Figure(canvas, f"What is the value for {name}?", str(values[name]), [marks[name]])


def extreme(rng: Random) -> Figure:
    canvas, values, marks = numbered_bars(rng)
    word, end = rng.choice([("shortest", 0), ("tallest", -1)])
    name = sorted(values, key=values.__getitem__)[end]
    return Figure(canvas, f"What is the value of the {word} bar?", str(values[name]), [marks[name]])


def difference(rng: Random) -> Figure:
    canvas, values, marks = numbered_bars(rng)
    low, high = sorted(rng.sample(list(values), 2), key=values.__getitem__)
    question = f"How much greater is the value for {high} than the value for {low}?"
    return Figure(canvas, question, str(values[high] - values[low]), [marks[high], marks[low]])


def line_value(rng: Random) -> Figure:
    first, count = rng.randint(2008, 2019), rng.randint(4, 6)
    years = [str(first + step) for step in range(count)]
    values = dict(zip(years, rng.sample(range(18, 95), count), strict=True))
    canvas, places, labels = _axes(rng.choice(_SERIES), years)
    colour, marks = rng.choice(list(COLOURS.values())), {}
    points = [(places[year], _height(values[year])) for year in years]
    canvas.line(points, colour, 4)
    for index, (year, (x, y)) in enumerate(zip(years, points, strict=True)):
        beside = [other for _, other in points[max(index - 1, 0) : index + 2]]
        dip = y > sum(beside) / len(beside)  # the number goes on the side that the line leaves free
        number = canvas.text((x, y + (30 if dip else -30)), str(values[year]), 28, bold=True)
        marks[year] = around(canvas.disc((x, y), 8, colour), number)
    year = rng.choice(years)
    question = f"What is the value in {year}?"
    return Figure(canvas, question, str(values[year]), [marks[year], labels[year]])
