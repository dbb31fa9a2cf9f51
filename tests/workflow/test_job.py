from pathlib import Path
from threading import get_ident
from types import SimpleNamespace

import pytest
from blink.results.job import preloading

from blink.models import devices
from blink.models.chat import Picture


@pytest.mark.parametrize("gpus", [0, 1])
def test_pictures_are_prepared_ahead_only_beside_a_gpu(gpus, monkeypatch):
    monkeypatch.setattr(devices, "usable_gpus", lambda _: gpus)
    threads = set()
    monkeypatch.setattr(Picture, "read", lambda path: threads.add(get_ident()) or path.name)
    items = [{"pictures": [str(index)]} for index in range(7)]
    assert list(preloading(SimpleNamespace(settings=None), items, Path())) == items
    assert (threads == {get_ident()}) == (not gpus)
