"""A policy server that speaks as openpi's does, packed by the real `openpi_client`."""

import threading
import traceback
from contextlib import suppress
from socket import SHUT_RDWR

import numpy as np
import torch
from openpi_client import msgpack_numpy
from websockets.exceptions import ConnectionClosed
from websockets.sync.server import serve

from lexsteer.benchmarks.avoiding import policy
from lexsteer.benchmarks.networks import FlowPolicy

AVOIDING_CONFIG = """
max_step: 0.01
edit: spline
decoder: deltas
objectives:
  - name: obstacles
    cost: {type: clearance, spheres: {context: cylinders}, radius: 0.015}
    tolerance: 0.001
  - {name: smooth, cost: smoothness, guide: false}
serve:
  context: {origin: [observation/state, [0, 1]]}
  steering_only: {cylinders: steering/cylinders}
"""


class PolicyServer:
    """Serves `infer` on loopback. `seen` holds the last observation, and `key` the last API key."""

    def __init__(self, infer, port=0):
        self.infer, self.seen, self.key, self.calls, self._open = infer, None, None, 0, set()
        self._server = serve(self._handle, "127.0.0.1", port, compression=None, max_size=None)
        self.port = self._server.socket.getsockname()[1]
        self.url = f"ws://127.0.0.1:{self.port}"
        threading.Thread(target=self._server.serve_forever, daemon=True).start()

    def _handle(self, connection):
        self._open.add(connection)
        self.key = connection.request.headers.get("Authorization")
        with suppress(ConnectionClosed):
            connection.send(msgpack_numpy.packb({"robot": "rod", "home": np.zeros(2)}))
            for message in connection:
                self.seen, self.calls = msgpack_numpy.unpackb(message), self.calls + 1
                try:
                    reply = self.infer(self.seen)
                except Exception:
                    connection.send(traceback.format_exc())
                    connection.close(1011)
                    break
                connection.send(reply if isinstance(reply, bytes) else msgpack_numpy.packb(reply))
        self._open.discard(connection)

    def kill(self):
        for connection in list(self._open):
            with suppress(OSError):
                connection.socket.shutdown(SHUT_RDWR)
        self._server.shutdown()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.kill()


def avoiding_policy(seed=0):
    """`infer` of the embedded avoiding policy, with displacements in metres as its actions."""
    network = FlowPolicy.load(policy.WEIGHTS, policy.ARCHITECTURE)
    generator = torch.Generator().manual_seed(seed)

    def infer(observation):
        seen = policy.encode(torch.tensor(observation["observation/state"]))
        chunk = torch.randn(policy.HORIZON, 2, generator=generator)
        for step in range(10):
            chunk = chunk + network.velocity(chunk, step / 10, seen) / 10
        actions = chunk.numpy() * policy.ACTION_SCALE + policy.ACTION_MEAN
        return {"actions": actions.astype(np.float32), "policy_timing": {"infer_ms": 1.0}}

    return infer
