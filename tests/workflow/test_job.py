from pathlib import Path
from threading import get_ident

import pytest

from blink.models.chat import Picture
from blink.workflow.stages.job import preloading
from blink.workflow.stages.tasks import Task


@pytest.mark.parametrize("ahead", [False, True])
def test_pictures_come_in_order_and_from_a_thread_only_if_asked(ahead, monkeypatch):
    threads = set()
    monkeypatch.setattr(Picture, "read", lambda path: threads.add(get_ident()) or path.name)
    tasks = [Task(name, name, ["", ""], [name]) for name in "abcdefg"]
    requests = preloading(tasks, Path(), ahead=ahead)
    assert [request.pictures for request in requests] == [task.pictures for task in tasks]
    assert (threads == {get_ident()}) == (not ahead)
