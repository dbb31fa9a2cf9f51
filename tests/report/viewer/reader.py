"""What a person does to the viewer."""

from PIL import Image

HOSTILE = "=1+1 </script></iframe><img src=x onerror=alert(1)><!-- {{ 7*7 }} \\x_{%} $&#\"'\u2028答"
# Notes each text that is drawn on a canvas, with its place.
SPY = """{
    window.drawn = [];
    const draw = CanvasRenderingContext2D.prototype.fillText;
    CanvasRenderingContext2D.prototype.fillText = function (text, x, y) {
        drawn.push([String(text).replace(/[\\u2068\\u2069]/g, ""), x, y]);
        draw.call(this, text, x, y);
    };
}"""


def glide(page, selector, across=0.5, down=0.5):
    """Move the pointer there as a hand does, over all that lies on the way."""
    box = page.locator(selector).first.bounding_box()
    page.mouse.move(box["x"] + across * box["width"], box["y"] + down * box["height"], steps=12)


def click(page, selector, **where):
    glide(page, selector, **where)
    page.mouse.down()
    page.mouse.up()
    settle(page)


def settle(page):
    page.evaluate("changes")


def scene(page):
    return page.eval_on_selector(".scene canvas", "canvas => canvas.toDataURL()")


def saved_figure(page):
    """The picture that Save figure gives, and all the text in it. It needs SPY."""
    glide(page, "#save")
    page.evaluate("drawn.length = 0")
    with page.expect_download() as saved:
        click(page, "#save")
    with Image.open(saved.value.path()) as figure:
        return figure.convert("RGB"), "".join(text for text, _, _ in page.evaluate("drawn"))
