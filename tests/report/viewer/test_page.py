import numpy as np
import pytest
from PIL import Image

from blink.report.viewer import payload
from tests.browser import browser, page  # noqa: F401
from tests.report.viewer.reader import HOSTILE, SPY, click, saved_figure
from tests.traces import answering, fresh_trace, tiled, without_geometry

# ruff: noqa: F811 (the imported fixtures are taken as arguments)

# Which of 2 × 4 places on the scene are dark.
HOT = """canvas => [0.35, 0.7].map(y => [0.15, 0.35, 0.65, 0.85].map(x => {
    const at = [x * canvas.width, y * canvas.height, 1, 1];
    const [, green, , opacity] = canvas.getContext("2d").getImageData(...at).data;
    return Number(opacity > 0 && green < 128);
}))"""


def show(page, trace, folder, **facts):
    trace.save(out := folder / "trace.html", facts)
    assert list(folder.iterdir()) == [out]
    page.add_init_script(SPY)
    page.goto(out.as_uri())
    page.wait_for_selector(".text .here")


@pytest.mark.parametrize("most_cells", [payload.MOST_CELLS, 2000], ids=["whole", "coarser"])
def test_each_token_has_its_map_on_tiled_pictures_in_the_questions_order(
    page, tmp_path, monkeypatch, most_cells
):
    monkeypatch.setattr(payload, "MOST_CELLS", most_cells)
    # Each picture is four tiles and a thumbnail of 4 tokens each. The prompt shows <image 2> first.
    maps = np.zeros((200, 40))
    maps[0::2, 4:8] = 0.1  # the top right tile of image 2
    maps[1::2, 20 + 16 + 2] = 0.4  # the bottom left of the thumbnail of image 1
    shown = {"sources": [Image.new("RGB", (40, 80), "white")] * 2, "picture_order": [1, 0]}
    show(page, fresh_trace(200, [tiled(2, 2)] * 2, token_maps=maps, **shown), tmp_path)
    labels = {text: x for text, x, _ in page.evaluate("drawn") if text.startswith("image ")}
    assert labels["image 1"] < labels["image 2"]
    for token, hot in {10: [[0, 0, 0, 1], [0] * 4], 11: [[0] * 4, [1, 0, 0, 0]]}.items():
        click(page, f".text span >> nth={token}")
        assert page.text_content(".moment") == f"Token {token + 1} of 200"
        assert page.eval_on_selector(".scene canvas", HOT) == hot
    assert page.evaluate("page.current.item.heatMaps.levels.length") <= most_cells


def test_reliance_is_read_out_with_its_sign_and_its_caveat(page, tmp_path):
    show(page, fresh_trace(20, reliance=np.r_[-0.25, np.full(19, 3)]), tmp_path)
    drawn = [text for text, _, _ in page.evaluate("drawn")]
    assert drawn[drawn.index("Reliance, nats") + 1] == "-0.25"
    assert page.is_visible(".notes:has-text('not by itself a fault')")


def test_without_geometry_the_page_says_so_and_shows_the_rest(page, tmp_path):
    show(page, without_geometry(fresh_trace(40)), tmp_path)
    assert page.is_visible(".notes:has-text('There is no heat map')")
    assert not page.is_visible(".ramp")
    click(page, ".film button >> nth=7")
    assert page.text_content(".text .here") == " 7"
    _, text = saved_figure(page)
    assert "There is no heat map" in text and "Image (V)" in text and "more attention" not in text


def test_arabic_runs_from_the_right_around_latin_words(page, tmp_path):
    words = ["ما", " هو", " GDP", " في", " 2020", "؟"]
    trace = fresh_trace(40, question="".join(words))
    trace.response.pieces[:7] = [*words, "\n"]
    show(page, trace, tmp_path)
    lefts = [page.locator(".text span").nth(n).bounding_box()["x"] for n in (0, 1, 2, 3, 5)]
    assert lefts == sorted(lefts, reverse=True)
    places = """question => [0, 7, 11].map(letter => {
        const range = new Range();
        range.setStart(question.firstChild, letter);
        range.setEnd(question.firstChild, letter + 1);
        return range.getBoundingClientRect().x;
    })"""
    lefts = page.eval_on_selector(".question", places)
    assert lefts == sorted(lefts, reverse=True)


def test_traces_in_a_notebook_keep_to_themselves_and_text_stays_text(page, tmp_path):
    hostile = dict.fromkeys(("question", "model", "opener", "id"), HOSTILE)
    traces = [
        answering(fresh_trace(n, choices=[HOSTILE], **hostile), HOSTILE, "", "") for n in (20, 30)
    ]
    html = "<meta charset=utf-8>" + "".join(trace._repr_html_() for trace in traces)
    (tmp_path / "notebook.html").write_text(html, encoding="utf-8")
    page.goto((tmp_path / "notebook.html").as_uri())
    first, second = page.frames[1:]
    first.click(".text span >> nth=4")
    assert first.text_content(".moment") == "Token 5 of 20"
    assert second.text_content(".moment") == "Token 1 of 30 · Start"
    for selector in (".question", ".choices", ".text i", ".text .answer", "h1", ".pane .id"):
        assert HOSTILE in second.text_content(selector)
    assert [frame.locator("img").count() for frame in page.frames] == [0, 0, 0]
    assert first.evaluate("origin") == "null"  # so it cannot reach the notebook
