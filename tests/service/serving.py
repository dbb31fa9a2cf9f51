"""A monitor of a model without labels, and the service on a loopback port."""

import threading
import time
from base64 import b64encode
from contextlib import contextmanager
from io import BytesIO

import numpy as np
import polars as pl
from PIL import Image

from blink import Monitor, Tracer
from blink.service.limits import Limits
from blink.service.server import Service, reserve


def picture(seed, size=(96, 64)):
    """As the bytes of a PNG file."""
    blocks = np.random.default_rng(seed).integers(0, 256, (4, 6, 3), dtype=np.uint8)
    Image.fromarray(blocks).resize(size).save(file := BytesIO(), "PNG")
    return file.getvalue()


def as_url(data):
    return f"data:image/png;base64,{b64encode(data).decode()}"


def messages(number, url=None, text=None):
    image = {"type": "image_url", "image_url": {"url": url or as_url(picture(number))}}
    question = {"type": "text", "text": text or f"Which, at {number}?"}
    return [{"role": "user", "content": [image, question]}]


def made_up_monitor(checkpoint, items=24, **settings):
    """Fitted on the model's real signals, with the answers of low entropy called right."""
    tracer = Tracer(checkpoint, reliance=False, **settings)
    asked = [{"images": picture(n % 4), "question": f"Which, at {n}?"} for n in range(items)]
    frame = pl.DataFrame([trace.signals for trace in tracer.trace_many(asked)])
    entropy = pl.col("h_full")
    frame = frame.with_columns(model=pl.lit("tiny"), termination=pl.lit("normal_stop"))
    record = Monitor.fit(
        frame.with_columns(correct=entropy < entropy.median()), coverage=0.5
    ).record
    setup = {"checkpoint": str(checkpoint), "revision": tracer.weights.revision}
    setup |= {"model": tracer.settings.response_settings(), "layers": tracer.layers}
    setup |= {"generation": tracer.generation.sampling()}
    return Monitor(record.model_copy(update={"setup": setup, "templates": {}}))


@contextmanager
def serving(monitor, key="", **limits):
    """Yields the service, with its `url`."""
    with reserve("127.0.0.1", 0) as place:
        service = Service(monitor, Limits(**limits), key, log_level="warning")
        service.url = f"http://127.0.0.1:{place.getsockname()[1]}"
        thread = threading.Thread(target=service.run, args=([place],), daemon=True)
        thread.start()
        wait_for(lambda: service.started)
        try:
            yield service
        finally:
            service.should_exit = True
            thread.join()


def wait_for(condition, seconds=30):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.005)
