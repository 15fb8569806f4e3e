"""Work on several threads, with the results in order and in constant memory."""

import os
import sys
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from threading import Semaphore
from typing import TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")


def usable_cores() -> int:
    """On Linux, only those that `taskset` or a cluster's scheduler has granted."""
    return len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1


class Workers:
    """Threads are enough, because FFmpeg, onnxruntime and the search all release the GIL."""

    def __init__(self, threads: int) -> None:
        self.threads = threads
        self._pool = ThreadPoolExecutor(threads) if threads > 1 else None
        self._cores = Semaphore(threads)

    def submit(self, work: Callable[[Item], Result], item: Item) -> Future[Result]:
        """With one thread, the work is done at once, by the caller."""
        if self._pool:
            return self._pool.submit(self._on_a_core, work, item)
        return _done(work(item))

    def submit_last(self, work: Callable[[Item], Result], item: Item) -> Future[Result]:
        """For a caller that would only wait next. If a core is free, it does the work itself.

        Handing each short clip to another thread and back would cost a tenth of the time.
        """
        if not self._cores.acquire(blocking=False):
            return self.submit(work, item)
        try:
            return _done(work(item))
        finally:
            self._cores.release()

    def collect(self, pending: list[Future[Result]], *, all: bool = False) -> Iterator[Result]:
        """Takes finished results off the front. It waits only if too many are pending."""
        while pending and (all or len(pending) > 2 * self.threads or pending[0].done()):
            yield pending.pop(0).result()

    def map(self, work: Callable[[Item], Result], items: Iterable[Item]) -> Iterator[Result]:
        """Unlike `Executor.map`, it reads only a few items ahead."""
        pending: list[Future[Result]] = []
        try:
            for item in items:
                pending.append(self.submit(work, item))
                yield from self.collect(pending)
            yield from self.collect(pending, all=True)
        finally:
            for future in pending:
                future.cancel()

    def _on_a_core(self, work: Callable[[Item], Result], item: Item) -> Result:
        with self._cores:
            return work(item)


def _done(result: Result) -> Future[Result]:
    future: Future[Result] = Future()
    future.set_result(result)
    return future
