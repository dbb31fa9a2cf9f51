from threading import get_ident
from types import SimpleNamespace

import pytest

from blink.models import devices
from blink.results.job import preloading


@pytest.mark.parametrize("gpus", [0, 1])
def test_pictures_are_prepared_ahead_only_beside_a_gpu(gpus, monkeypatch):
    monkeypatch.setattr(devices, "usable_gpus", lambda _: gpus)
    prepared = {}

    def picture(key):
        prepared[key] = get_ident()
        raise OSError("Building the prompt reports this.")

    items = [{"pictures": [str(index)]} for index in range(7)]
    assert list(preloading(SimpleNamespace(settings=None, picture=picture), items)) == items
    assert len(prepared) == 7 * gpus
    assert get_ident() not in prepared.values()
