from pathlib import Path
from threading import get_ident

import pytest

from blink.models.chat import Picture
from blink.workflow.stages.job import Job, preloading
from blink.workflow.stages.tasks import Task


@pytest.mark.parametrize("ahead", [False, True])
def test_pictures_come_in_order_and_from_a_thread_only_if_asked(ahead, monkeypatch):
    threads = set()
    monkeypatch.setattr(Picture, "read", lambda path: threads.add(get_ident()) or path.name)
    tasks = [Task(name, name, ["", ""], [name]) for name in "abcdefg"]
    requests = preloading(tasks, Path(), ahead=ahead)
    assert [request.pictures for request in requests] == [task.pictures for task in tasks]
    assert (threads == {get_ident()}) == (not ahead)


def test_the_last_shard_takes_what_was_not_planned_for():
    jobs = [Job(None, None, shard, 2, is_last=shard == 1) for shard in (0, 1)]
    assert ["".join(job.share("abcdefg")) for job in jobs] == ["ab", "cdefg"]
