"""What each interface adds. In every group, the first job is the same work without it."""

import subprocess
import sys
import threading
from collections.abc import Iterator
from contextlib import ExitStack, suppress
from importlib.util import find_spec
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np

import lexsteer as ls
from lexsteer.benchmarks.speed.parts import Case
from lexsteer.benchmarks.speed.stopwatch import Job

_DRAWS = 4
_PICTURES = {f"image {k}": np.zeros((224, 224, 3), dtype=np.uint8) for k in range(2)}


def groups() -> Iterator[tuple[str, dict[str, Job]]]:
    """Each group's name, and its jobs. Steerers only select, so that what is added shows."""
    chunks, steerer = Case().chunks(), Case().steerer(iterations=0)
    with ExitStack() as stack:
        folder = Path(stack.enter_context(TemporaryDirectory()))
        recorder = stack.enter_context(ls.recording.Recorder(folder / "decisions"))
        recorded, arrays = Case().steerer(iterations=0, observers=[recorder]), chunks.numpy()
        jobs: dict[str, Job] = {
            "steer": lambda: steerer.steer(chunks),
            "with NumPy arrays": lambda: steerer.steer(arrays),
            "sample_flow": lambda: ls.sample_flow(lambda *_: chunks, chunks, steerer, noise_at=0),
            "with a Recorder": lambda: recorded.steer(chunks),
        }
        if find_spec("rerun"):
            logger = stack.enter_context(ls.adapters.rerun.RerunLogger(folder / "decisions.rrd"))
            logged = Case().steerer(iterations=0, observers=[logger])
            jobs["with a RerunLogger"] = lambda: logged.steer(chunks)
        yield "In process", jobs
    if find_spec("websockets") and find_spec("msgpack"):
        with ExitStack() as stack:
            yield (
                f"Remote, with two pictures and {_DRAWS} draws",
                _remote(stack, steerer, arrays[0]),
            )
    yield (
        "Start-up",
        {
            "python": _command("-c", "pass"),
            "lexsteer --help": _command("-m", "lexsteer", "--help"),
        },
    )


def _remote(stack: ExitStack, steerer: ls.Steerer, chunk: Any) -> dict[str, Job]:
    """A policy server that answers at once, steered in this process and through the proxy."""
    from websockets.exceptions import ConnectionClosed
    from websockets.sync.server import ServerConnection, serve

    from lexsteer.serving import Proxy
    from lexsteer.serving.messages import pack
    from lexsteer.serving.upstream import Upstream

    def answer(connection: ServerConnection) -> None:
        with suppress(ConnectionClosed):
            connection.send(pack({}))
            for _ in connection:
                connection.send(pack({"actions": chunk}))

    def client_of(port: int) -> Upstream:
        client = Upstream(f"ws://127.0.0.1:{port}", None, timeout=10, max_bytes=10**7)
        stack.callback(client.close)
        return client

    server = stack.enter_context(serve(answer, "127.0.0.1", 0, compression=None, max_size=None))
    threading.Thread(target=server.serve_forever, daemon=True).start()
    port, options = server.socket.getsockname()[1], {"candidates": _DRAWS}
    proxied = client_of(stack.enter_context(Proxy(steerer, f"ws://127.0.0.1:{port}", options)).port)
    direct = ls.adapters.openpi.steer_policy(client_of(port), steerer, **options)
    return {
        "steering and the upstream": lambda: direct.infer(_PICTURES),
        "through the proxy": lambda: proxied.infer(_PICTURES),
    }


def _command(*arguments: str) -> Job:
    return lambda: subprocess.run([sys.executable, *arguments], capture_output=True, check=True)
