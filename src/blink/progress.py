"""Progress with an estimate of the time left."""

import sys
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from threading import Event, Thread

from tqdm import tqdm


@dataclass
class Progress:
    total: int
    done: int = 0
    begun: int = 0

    def beginning[T](self, items: Iterable[T]) -> Iterator[T]:
        """The same items, each counted as begun when it is taken."""
        for item in items:
            self.begun += 1
            yield item

    def line(self, elapsed: float) -> str:
        def left(count: int) -> str:
            return tqdm.format_interval(elapsed * (self.total - count) / count)

        line = f"{self.done}/{self.total} items, {tqdm.format_interval(elapsed)} gone"
        # Items in flight have had much of the time, so a rate of endings needs several batches.
        if self.done >= max(3 * (self.begun - self.done), 1):
            return f"{line}, {left(self.done)} left"
        if 0 < self.begun < self.total:
            return f"{line}, {self.begun} begun, at least {left(self.begun)} left"
        return f"{line}, all begun" if self.begun else line


@contextmanager
def progress(label: str, total: int, seconds: float = 10) -> Iterator[Progress]:
    """A line every few `seconds`, which suits a screen or a log that several jobs share.

    It comes by the clock, as a batch of long responses can take minutes to finish any.
    """
    state, start, ended = Progress(total), time.monotonic(), Event()

    def report() -> None:
        while not ended.wait(seconds):
            sys.stderr.write(f"{label}: {state.line(time.monotonic() - start)}\n")

    Thread(target=report, daemon=True).start()
    try:
        yield state
    finally:
        ended.set()
