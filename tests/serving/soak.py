"""A soak run of `lexsteer serve`, too long for CI. It needs Linux, and the `dev` extra.

    PYTHONPATH=tests python tests/serving/soak.py [REQUESTS]

Eight real openpi clients share the requests. Half way, the upstream's process is killed and
started again. It fails on any wrong answer, and if the proxy's memory grows.
"""

import multiprocessing
import subprocess
import sys
import tempfile
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import torch
from openpi_client.websocket_client_policy import WebsocketClientPolicy
from openpi_servers import AVOIDING_CONFIG, PolicyServer, avoiding_policy

from lexsteer.benchmarks.avoiding.world import AvoidingWorld

CLIENTS = 8
MAX_GROWTH_MB = 10
PICTURES = {f"observation/image{k}": np.zeros((224, 224, 3), dtype=np.uint8) for k in range(2)}


def serve_policy(port, ports):
    torch.set_num_threads(1)
    ports.put(PolicyServer(avoiding_policy(), port).port)
    threading.Event().wait()


def start_upstream(port=0):
    spawn = multiprocessing.get_context("spawn")
    ports = spawn.Queue()
    process = spawn.Process(target=serve_policy, args=(port, ports), daemon=True)
    process.start()
    return process, ports.get()


def drive(address, requests, answered):
    """One client's closed loop. Returns how its requests and episodes ended."""
    client, world, counts = WebsocketClientPolicy(address), AvoidingWorld(), Counter()
    while counts["answers"] < requests:
        request = {"observation/state": world.observation, "steering/cylinders": world.cylinders}
        try:
            reply = client.infer(request | PICTURES)
        except RuntimeError as error:
            counts["upstream errors" if "upstream" in str(error) else "other errors"] += 1
            time.sleep(0.5)
            continue
        counts["answers"] += 1
        counts["unsteered"] += "steering" not in reply
        answered.append(None)
        if any(any(world.step(row)[2:4]) for row in reply["actions"][:4]):
            counts.update(episodes=1, collisions=int(world.collided))
            world.reset()
    return counts


def main(requests=10_000):
    upstream, port = start_upstream()
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "rules.yaml").write_text(AVOIDING_CONFIG)
        options = ["--upstream", f"ws://127.0.0.1:{port}", "--port", "0", "--record", "soak"]
        command = [sys.executable, "-m", "lexsteer", "serve", "rules.yaml", *options]
        proxy = subprocess.Popen(command, cwd=folder, stdout=subprocess.PIPE, text=True)
        try:
            address, answered, megabytes = proxy.stdout.readline().split()[-1], [], []
            with ThreadPoolExecutor(CLIENTS) as pool:
                share = requests // CLIENTS
                clients = [pool.submit(drive, address, share, answered) for _ in range(CLIENTS)]
                for tenth in range(1, 10):
                    while len(answered) < tenth * requests // 10 and not any(
                        c.done() for c in clients
                    ):
                        time.sleep(0.2)
                    pages = int(Path(f"/proc/{proxy.pid}/statm").read_text().split()[1])
                    megabytes.append(round(pages * 4096 / 1e6, 1))
                    if tenth == 5:
                        upstream.kill()
                        upstream.join()
                        upstream, _ = start_upstream(port)
                counts = sum((client.result() for client in clients), Counter())
        finally:
            proxy.terminate()
            proxy.wait()
    print(dict(counts), f"The proxy's memory after each tenth, in MB: {megabytes}", sep="\n")
    assert counts["upstream errors"] >= CLIENTS
    assert not counts["other errors"] + counts["unsteered"]
    assert max(megabytes) - megabytes[0] < MAX_GROWTH_MB


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
