"""Where jobs run: local processes or a Dask cluster, both behind one `Executor`."""

import asyncio
import multiprocessing
import os
import random
import signal
import threading
import traceback
from collections.abc import Callable, Iterator
from concurrent.futures import Executor, Future, ProcessPoolExecutor, ThreadPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from contextlib import contextmanager
from typing import Any, NamedTuple

import numpy as np
import torch

from lexsteer import InputError
from lexsteer.benchmarks.records import Job, Record
from lexsteer.benchmarks.runner.tasks import load_task
from lexsteer.benchmarks.task import Outcome
from lexsteer.extras import require_extra

_CONNECT_SECONDS = 15
_one_episode_at_a_time = threading.Lock()


class Workers(NamedTuple):
    """An executor, and the error that it gives for a job that keeps killing its process."""

    executor: Executor
    death: type[Exception]


def run_job(task_name: str, compile: bool, job: Job) -> Record:
    """Run one job in this process. An episode that raises becomes a record of the reason."""
    # Outside the `try`: a worker that cannot load the task is no fault of the episode.
    task = load_task(task_name)
    episode = job.episode
    # One thread, and global generators seeded by the episode: the same result on any worker.
    with _one_episode_at_a_time:
        torch.set_num_threads(1)
        torch.manual_seed(episode.noise_seed)
        np.random.seed(episode.noise_seed)
        random.seed(episode.noise_seed)
        task.compile = compile
        try:
            return Record(job=job, outcome=Outcome.model_validate(task.run(job.settings, episode)))
        except (Exception, SystemExit):
            return Record(job=job, error=traceback.format_exc())


@contextmanager
def open_workers(scheduler: str | None, count: int | None) -> Iterator[Workers]:
    """The cluster at `scheduler`, or else `count` local processes; one for each core by default."""
    if scheduler is None:
        cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
        executor = _LocalWorkers(count or cores)
        try:
            yield Workers(executor, BrokenProcessPool)
        finally:
            executor.shutdown(cancel_futures=True)
        return

    require_extra("cluster", "distributed")
    from distributed import Client, KilledWorker

    try:
        client = Client(scheduler, timeout=_CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise InputError(
            f"Cannot reach a Dask scheduler at {scheduler}: {error}. Start `dask scheduler` there."
        ) from error
    with client:
        try:
            client.wait_for_workers(1, timeout=4 * _CONNECT_SECONDS)
        except (TimeoutError, asyncio.TimeoutError) as error:  # Two classes before Python 3.11.
            raise InputError(
                f"{scheduler} has no workers. Run `dask worker {scheduler}`."
            ) from error
        yield Workers(client.get_executor(pure=False), KilledWorker)


class _LocalWorkers(ThreadPoolExecutor):
    """Each thread feeds a process of its own, so one that dies takes only its own job along."""

    def __init__(self, count: int | None) -> None:
        super().__init__(count)
        self._processes: dict[int, ProcessPoolExecutor] = {}

    def submit(self, fn: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Future[Any]:
        def with_one_retry() -> Any:
            try:
                return self._in_own_process(fn, *args, **kwargs)
            except BrokenProcessPool:  # It may have been killed from outside.
                return self._in_own_process(fn, *args, **kwargs)

        return super().submit(with_one_retry)

    def shutdown(self, wait: bool = True, *, cancel_futures: bool = False) -> None:
        super().shutdown(wait, cancel_futures=cancel_futures)
        for process in self._processes.values():
            process.shutdown(wait)

    def _in_own_process(self, fn: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
        thread = threading.get_ident()
        if thread not in self._processes:
            spawn = multiprocessing.get_context("spawn")
            self._processes[thread] = ProcessPoolExecutor(1, spawn, initializer=_follow_parent)
        try:
            return self._processes[thread].submit(fn, *args, **kwargs).result()
        except BrokenProcessPool:
            del self._processes[thread]
            raise


def _follow_parent() -> None:
    """Leave Ctrl-C to the parent, and end with it even if it is killed outright."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    parent = multiprocessing.parent_process()
    assert parent is not None

    def exit_after_parent() -> None:
        parent.join()
        os._exit(1)

    threading.Thread(target=exit_after_parent, daemon=True).start()
