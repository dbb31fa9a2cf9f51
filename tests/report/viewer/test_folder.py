import shutil
from urllib.parse import parse_qsl, urlsplit

import numpy as np
import polars as pl
import pytest
from PIL import Image

from blink.report.viewer.folder import ViewerCell, write_viewer
from blink.report.viewer.payload import Skipped
from tests.browser import browser, page  # noqa: F401
from tests.report.viewer.reader import HOSTILE, SPY, click, glide, saved_figure, scene, settle
from tests.traces import answering, as_stored, fresh_trace

# ruff: noqa: F811 (the imported fixtures are taken as arguments)

ITEMS = 16
QUESTION = f"{HOSTILE} " + "Which of these many bars is the tallest? " * 12 + "The end."
CHOICES = [f"option {number} of ten" for number in range(10)]


def made_up_cell(model, dataset, picture):
    """Model a is right on the even items, b on the odd ones. Item 3 is skipped."""
    features, items = [], []
    for index in range(ITEMS):
        asked = {"id": f"q{index}", "question": QUESTION, "choices": CHOICES, "sources": [picture]}
        grade = {"extracted": "B", "answer": HOSTILE, "overruled": False}
        if index == 3:
            items.append((Skipped(reason="too narrow", **asked), grade))
            features.append(dict.fromkeys(features[0]) | {"id": "q3"})
            continue
        reliance = np.linspace(2, -0.5, 96) if index < 8 else None
        trace = fresh_trace(96, seed=index + 100 * (model == "b"), reliance=reliance, **asked)
        items.append((as_stored(answering(trace, f"{HOSTILE} Answer", ":", " B")), grade))
        correct = index % 2 == (model == "b")
        features.append(trace.signals | {"id": trace.id, "item": f"of-{index}", "correct": correct})
    return ViewerCell(model, dataset, features, items)


@pytest.fixture(scope="module")
def cells(tmp_path_factory):
    picture = tmp_path_factory.mktemp("pictures") / "white.png"
    Image.new("RGB", (80, 60), "white").save(picture)
    return [made_up_cell(model, dataset, picture) for model in "ab" for dataset in "xy"]


@pytest.fixture(scope="module")
def viewer(cells, tmp_path_factory):
    write_viewer(out := tmp_path_factory.mktemp("report") / "viewer.html", "study", cells, 0.5)
    return out


def visit(page, viewer, address=""):
    page.add_init_script(SPY)
    page.goto(viewer.as_uri() + address)
    page.wait_for_selector(".pane")


def choose(page, **dropdowns):
    for name, value in dropdowns.items():
        page.select_option(f"#{name}", value)
    settle(page)


def on_show(page):
    settle(page)
    return page.locator(".pane h2 :is(.id, small)").all_text_contents()


def address(page):
    return dict(parse_qsl(urlsplit(page.evaluate("location.href")).fragment))


def test_filters_and_sorts_agree_with_the_features(page, viewer, cells):
    features = pl.DataFrame(cells[0].features)
    stops = features.filter(termination="normal_stop")
    low = [pl.col(name) <= pl.col(name).median() for name in ("h_full", "v_thinking_auc")]
    visit(page, viewer)
    for shown, order, expected in [
        ("blind", "entropy-high", stops.filter(*low).sort("h_full", descending=True)),
        ("all", "engagement-low", features.sort("v_thinking_auc", nulls_last=True)),
        ("wrong", "sample", stops.filter(~pl.col("correct"))),
    ]:
        choose(page, sort=order, filter=shown)
        assert page.locator("#items .id").all_text_contents() == expected["id"].to_list() != []
    for selector in (".question", ".facts", ".text", "#items .asked"):
        assert HOSTILE in page.locator(selector).first.text_content()
    assert page.locator("img").count() == 0
    choose(page, filter="unfinished")
    assert page.is_visible(".pane.untraced:has-text('q3'):has-text('too narrow')")


def test_pointing_previews_and_the_chosen_token_is_saved_and_pinned(page, viewer, cells):
    trace, _ = cells[0].items[2]
    visit(page, viewer, "#model=a&dataset=x&id=q2")
    click(page, ".text span >> nth=40")
    chosen = scene(page)
    value = page.get_attribute(".scrubber", "aria-valuetext").rpartition(" ")[2]
    assert float(value) == pytest.approx(trace.v[40], rel=0.006)
    glide(page, ".curves canvas", across=0.999)
    assert page.text_content(".moment").startswith("Token 96 of 96")
    assert scene(page) != chosen

    _, text = saved_figure(page)
    assert "Token 41 of 96 · map: mean of 40–42" in text
    assert scene(page) == chosen
    glide(page, ".curves canvas")
    click(page, "#compare")
    click(page, "#items li >> nth=4")
    assert page.locator(".moment").first.text_content().startswith("Token 41 of")
    assert [address(page)[name] for name in ("id", "token", "id2")] == ["q2", "41", "q4"]


def test_a_saved_figure_holds_the_whole_question_the_options_the_token_and_a_key(page, viewer):
    visit(page, viewer, "#id=q0&token=95&model2=b&token2=95")
    figure, text = saved_figure(page)
    assert figure.width == 3300
    for words in (
        " ".join(QUESTION.split()),
        "(J) option 9 of ten",
        "Answer: ⟦B⟧",
        "more attention",
    ):
        assert text.count(words) == 2
    assert "not by itself a fault" in text
    for top in (0, figure.height // 2):  # each row's picture
        assert len(figure.crop((100, top + 900, 1200, top + 1300)).getcolors(1 << 20)) > 100


def test_back_returns_to_the_last_item_and_a_reload_keeps_the_list(page, viewer):
    visit(page, viewer)
    choose(page, filter="right", sort="engagement-high")
    page.fill("#search", "q1")
    settle(page)
    listed = page.locator("#items .id").all_text_contents()
    click(page, "#items li >> nth=1")
    page.keyboard.press("8")
    click(page, "#items li >> nth=2")
    for go in (page.go_back, page.reload):
        go()
        page.wait_for_selector(f".pane .id:text-is('{listed[1]}')")
        assert page.text_content(".text .here") == " B"
        assert page.locator("#items .id").all_text_contents() == listed
        values = [page.input_value(f"#{name}") for name in ("filter", "sort", "search")]
        assert values == ["right", "engagement-high", "q1"]


def test_sorting_shows_the_top_of_the_list(page, viewer, cells):
    most_engaged = max(cells[0].features, key=lambda row: row["v_thinking_auc"] or 0)["id"]
    visit(page, viewer, "#id=q15")
    assert page.eval_on_selector("#items", "list => list.scrollTop") > 0
    page.evaluate(f"location.hash = 'id={most_engaged}'")
    page.wait_for_selector(f".pane .id:text-is('{most_engaged}')")
    choose(page, sort="engagement-low")
    assert page.eval_on_selector("#items", "list => list.scrollTop") == 0


def test_another_model_keeps_the_item_that_its_filter_hides(page, viewer):
    visit(page, viewer, "#id=q5&filter=wrong")
    choose(page, model="b")
    assert on_show(page) == ["q5", "b on x"]
    assert page.is_visible("#unlisted")
    choose(page, dataset="y")
    assert on_show(page) == ["q0", "b on y"]


def test_keys_move_the_trace_and_not_the_dropdown_that_was_used(page, viewer):
    visit(page, viewer)
    page.focus("#filter")
    for key in ("ArrowRight", "c", "c", "r"):  # each of them could pick an entry of the dropdown
        page.keyboard.press(key)
    assert page.text_content(".moment").startswith("Token 2 of")
    assert (page.input_value("#filter"), page.is_checked("#rescale")) == ("all", True)
    click(page, "#filter")
    page.keyboard.press("Escape")
    choose(page, filter="right")
    page.keyboard.press("ArrowDown")
    assert (on_show(page)[0], page.input_value("#filter")) == ("q2", "right")


@pytest.mark.parametrize("name", ["q6", "of-6"])
def test_a_link_sets_one_item_under_two_models_side_by_side(page, viewer, name):
    page.set_viewport_size({"width": 1280, "height": 800})
    visit(page, viewer, f"#model=a&dataset=y&id={name}&model2=b")
    assert on_show(page) == ["q6", "a on y", "q6", "b on y"]
    in_view = """facts => facts.map(fact => {
        const { x, y, height } = fact.getBoundingClientRect();
        return fact.contains(document.elementFromPoint(x + 2, y + height - 4));
    })"""
    assert page.eval_on_selector_all(".facts div", in_view) == [True] * 10
    left, right = (canvas.bounding_box() for canvas in page.locator(".curves canvas").all())
    assert left["y"] == right["y"]


def test_a_stale_link_and_missing_data_are_explained(page, viewer, tmp_path):
    visit(page, viewer, "#sort=by-magic")
    page.evaluate("location.hash = 'model=a&dataset=x&id=gone'")
    page.wait_for_selector("#notice:has-text('no item gone')")
    assert page.locator(".pane").count() == 0
    assert page.faults == []
    page.goto(shutil.copy(viewer, tmp_path / "alone.html").as_uri())
    page.wait_for_selector("#notice:has-text('Keep the folder viewer_data beside')")
    page.faults.clear()


def test_rebuilding_leaves_nothing_of_a_dropped_cell(cells, tmp_path):
    for count in (2, 1):
        write_viewer(tmp_path / "viewer.html", "study", cells[:count], 0.2)
    assert {path.name for path in (tmp_path / "viewer_data").iterdir()} == {"0", "pictures"}
