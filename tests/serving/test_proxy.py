import logging
import os
import subprocess
import sys
import threading
import urllib.request
from concurrent.futures import ThreadPoolExecutor, wait

import msgpack
import numpy as np
import pytest
from openpi_client.action_chunk_broker import ActionChunkBroker
from openpi_client.websocket_client_policy import WebsocketClientPolicy
from openpi_servers import AVOIDING_CONFIG, PolicyServer, avoiding_policy
from scenes import run_command, wavy_paths
from websockets.exceptions import ConnectionClosed, InvalidStatus
from websockets.sync.client import connect

import lexsteer as ls
from lexsteer.benchmarks.avoiding.world import AvoidingWorld
from lexsteer.serving import Proxy

OPTIONS = {"steering_only": {"pillars": "steering/pillars"}}
REQUEST = {"prompt": "go", "steering/pillars": np.array([[2, 0, 0.5]])}
WALLED_IN = REQUEST | {"steering/pillars": np.array([[2, 0, 50.0]])}


def wavy(observation):
    return {"actions": wavy_paths(1)[0].numpy(), "policy_timing": {"infer_ms": 3.0}}


def make_steerer(*more, **options):
    pillars = ls.costs.Clearance(spheres=ls.FromContext("pillars"))
    return ls.Steerer([ls.Objective("pillar", pillars, hard=True), *more], max_step=0.1, **options)


def client_of(proxy, **options):
    return WebsocketClientPolicy("127.0.0.1", proxy.port, **options)


def assert_steered(reply):
    assert np.linalg.norm(reply["actions"] - (2, 0), axis=1).min() >= 0.5


@pytest.fixture
def server():
    logging.getLogger("websockets").disabled = True
    with PolicyServer(wavy) as running:
        yield running


@pytest.fixture
def proxy(server):
    with Proxy(make_steerer(), server.url, OPTIONS, timeout=5, max_message_mb=1) as running:
        yield running


def test_the_real_client_gets_a_steered_reply_in_the_servers_own_format(server, proxy):
    client = client_of(proxy, api_key="secret")
    picture = np.arange(12, dtype=np.uint8).reshape(2, 2, 3)
    reply = client.infer(REQUEST | {"image": picture, "speed": np.float32(2), "nested": {"a": [1]}})
    assert_steered(reply)
    assert (reply["actions"].dtype, reply["policy_timing"]) == (np.float32, {"infer_ms": 3.0})
    assert reply["steering"]["satisfied"] == [True]
    assert client.get_server_metadata()["home"].tolist() == [0, 0]
    assert (server.calls, server.key) == (4, "Api-Key secret")
    assert server.seen.keys() == {"prompt", "image", "speed", "nested"}
    assert (server.seen["image"] == picture).all()
    assert server.seen["speed"].dtype == np.float32
    with urllib.request.urlopen(f"http://127.0.0.1:{proxy.port}/healthz") as health:
        assert health.status == 200


def test_openpis_chunk_broker_can_slice_the_reply(proxy):
    broker = ActionChunkBroker(client_of(proxy), action_horizon=16)
    assert_steered({"actions": np.array([broker.infer(REQUEST)["actions"] for _ in range(16)])})


def test_the_proxy_can_keep_the_queue_and_check_it_at_every_step(server):
    server.infer = lambda _: {"actions": np.linspace([0.25, 0.1], [4, 0.1], 16)}
    with Proxy(make_steerer(), server.url, OPTIONS | {"action_horizon": 16}) as proxy:
        client = client_of(proxy)
        for step in range(3):
            reply = client.infer({"steering/pillars": np.array([[2, 9 + step, 0.5]])})
        assert (reply["actions"].tolist(), server.calls) == ([0.75, 0.1], 4)
        rows = [client.infer({"steering/pillars": np.array([[2, 0, 0.5]])}) for _ in range(16)]
    assert_steered({"actions": np.array([row["actions"] for row in rows])})
    assert server.calls == 8


def array(dtype, data, shape):
    return {b"__ndarray__": True, b"dtype": dtype, b"data": data, b"shape": shape}


@pytest.mark.parametrize(
    ("message", "error"),
    [
        (b"\xc1", "malformed"),
        (b"", "malformed"),
        ("hello", "text frame"),
        (msgpack.packb([1, 2]), "is a list"),
        (msgpack.packb({"x": array("O", bytes(8), [1])}), "not allowed"),
        (msgpack.packb({"x": array("<f4", bytes(8), [10**12])}), "malformed"),
        (msgpack.packb({"prompt": "go"}), "needs the observation's 'steering/pillars'"),
        (msgpack.packb({"steering/pillars": "here"}), "numbers in a regular array"),
        (msgpack.packb({"image": bytes(2_000_000)}), "over the limit"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_message_gets_an_error_frame_and_the_client_goes_on(message, error, proxy):
    client = client_of(proxy)
    client._ws.send(message)
    assert error in client._ws.recv(10)
    assert_steered(client.infer(REQUEST))


def test_a_huge_message_ends_that_connection_alone(proxy):
    client, other = client_of(proxy), client_of(proxy)
    with pytest.raises(ConnectionClosed):
        client.infer({"image": np.zeros(5_000_000, dtype=np.uint8)})
    assert_steered(other.infer(REQUEST))


@pytest.mark.parametrize(
    ("infer", "error"),
    [
        (lambda _: 1 / 0, "(?s)upstream policy server failed.*ZeroDivisionError"),
        (lambda _: b"\xc1", "cannot be read"),
        (lambda _: {"action": np.zeros((4, 2))}, 'must hold an array "actions"'),
        (lambda _: {"actions": np.full((4, 2), np.nan)}, "every candidate.* holds NaN"),
    ],
)
def test_a_faulty_upstream_gives_an_error_and_never_an_action(infer, error, server, proxy):
    client, server.infer = client_of(proxy), infer
    with pytest.raises(RuntimeError, match=error):
        client.infer(REQUEST)
    server.infer = wavy
    assert_steered(client.infer(REQUEST))


def test_a_missed_hard_objective_is_an_error_unless_the_robot_may_hold(server, proxy):
    with pytest.raises(RuntimeError, match="hard objective 'pillar'"):
        client_of(proxy).infer(WALLED_IN)
    holding = make_steerer(on_violation="hold", decoder=ls.decoders.Deltas(), rounds=1)
    with Proxy(holding, server.url, OPTIONS) as other:
        reply = client_of(other).infer(WALLED_IN)
    assert reply["steering"]["held"]
    assert not reply["actions"].any()
    with pytest.raises(ls.InputError, match="raise or hold"):
        Proxy(make_steerer(on_violation="best"), server.url, OPTIONS)


def test_a_killed_upstream_gives_errors_until_it_is_back(server, proxy):
    client = client_of(proxy)
    server.kill()
    with pytest.raises(RuntimeError, match="upstream policy server"):
        client.infer(REQUEST)
    with PolicyServer(wavy, server.port):
        assert_steered(client.infer(REQUEST))


def test_a_client_waits_for_a_server_that_is_still_loading(server):
    server.kill()
    with Proxy(make_steerer(), server.url, OPTIONS, timeout=1) as proxy:
        with connect(f"ws://127.0.0.1:{proxy.port}") as impatient:
            impatient.send(b"")
            assert "does not listen yet" in msgpack.unpackb(impatient.recv(10))["steering_error"]
        with ThreadPoolExecutor() as pool:
            connecting = pool.submit(client_of, proxy)
            assert not wait([connecting], timeout=1.3).done
            with PolicyServer(wavy, server.port):
                assert connecting.result(10).get_server_metadata()["robot"] == "rod"


def test_a_server_that_refuses_the_key_is_not_waited_for(server):
    with (
        Proxy(make_steerer(), server.url, api_key="theirs") as guarded,
        Proxy(make_steerer(), f"ws://127.0.0.1:{guarded.port}", OPTIONS) as proxy,
        pytest.raises(RuntimeError, match="401"),
    ):
        client_of(proxy).infer(REQUEST)


@pytest.mark.parametrize(
    ("change", "is_kept"),
    [
        ({"at": [1.0, 0.05]}, True),
        ({"at": [4.0, 0.0]}, True),
        ({"at": [-3.0, 2.0]}, False),
        ({"prompt": "come back"}, False),
        ({"steering/reset": np.True_}, False),
        ({"steering/reset": False}, True),
    ],
)
def test_the_previous_plan_ends_with_its_episode(change, is_kept, server):
    calls, server.infer = [], lambda _: {"actions": np.tile([0.25, 0.0], (16, 1))}
    steerer = make_steerer(decoder=ls.decoders.Deltas(), observers=[calls.append])
    request = REQUEST | {"steering/pillars": np.array([[9, 9, 0.5]]), "at": [0.0, 0.0]}
    with Proxy(steerer, server.url, OPTIONS | {"context": {"origin": "at"}}) as proxy:
        client = client_of(proxy)
        client.infer(request)
        client.reset()
        client.infer(request | change)
    assert (calls[1].context["previous_path"] is not None) == is_kept
    assert "steering/reset" not in server.seen


@pytest.mark.parametrize("culprit", ["upstream", "cost"])
def test_what_hangs_is_given_up_in_time_while_other_clients_go_on(culprit, server):
    released = threading.Event()

    def wait_if(hangs):
        return bool(hangs) and released.wait(60)

    server.infer = lambda seen: (wait_if(seen["prompt"] == "upstream"), wavy(seen))[1]
    slow = ls.Objective("slow", lambda p, word: p[:, 0, 0] + wait_if(word == "cost"), guide=False)
    options = OPTIONS | {"context": {"word": "prompt"}}
    with (
        Proxy(make_steerer(slow), server.url, options, timeout=3) as proxy,
        ThreadPoolExecutor() as pool,
    ):
        stuck = client_of(proxy)
        waiting = pool.submit(stuck.infer, REQUEST | {"prompt": culprit})
        assert_steered(client_of(proxy).infer(REQUEST))
        with pytest.raises(RuntimeError, match="time limit of 3 s"):
            waiting.result(30)
        released.set()
        assert_steered(stuck.infer(REQUEST))


def test_a_failing_cost_is_named(server):
    with Proxy(
        make_steerer(ls.Objective("mine", lambda path: path[99])), server.url, OPTIONS
    ) as proxy:
        client = client_of(proxy)
        with pytest.raises(RuntimeError, match="'mine' raised IndexError"):
            client.infer(REQUEST)


def test_each_client_has_its_own_previous_plan_and_delay(server):
    calls = []
    with Proxy(
        make_steerer(observers=[calls.append]), server.url, OPTIONS | {"frozen_rows": "delay"}
    ) as proxy:
        first, second = client_of(proxy), client_of(proxy)
        replies = [
            c.infer(REQUEST | {"delay": np.int64(k)}) for k, c in enumerate((first, second, first))
        ]
    assert [call.frozen_rows for call in calls] == [0, 1, 2]
    assert calls[1].context["previous_path"] is None
    np.testing.assert_array_equal(calls[2].context["previous_path"], replies[0]["actions"])
    np.testing.assert_array_equal(calls[2].decision.candidates[:, :2], calls[2].candidates[:, :2])
    assert "delay" not in server.seen


def test_who_may_connect(server):
    for host in ("0.0.0.0", "", "::"):  # Refused before anything is bound.
        with pytest.raises(ls.InputError, match="API key|Cannot listen"):  # noqa: RUF043
            Proxy(make_steerer(), server.url, host=host)
    with Proxy(
        make_steerer(), server.url, OPTIONS, api_key="ours", upstream_api_key="theirs"
    ) as proxy:
        for key in (None, "wrong"):
            with pytest.raises(InvalidStatus, match="401"):
                client_of(proxy, api_key=key)
        with pytest.raises(InvalidStatus, match="403"):
            connect(f"ws://127.0.0.1:{proxy.port}", origin="http://example.org")
        assert server.key is None
        assert_steered(client_of(proxy, api_key="ours").infer(REQUEST))
        assert server.key == "Api-Key theirs"


def test_the_same_logic_wraps_a_client_in_process(server):
    calls, client = [], WebsocketClientPolicy("127.0.0.1", server.port)
    steered = ls.adapters.openpi.steer_policy(
        client, make_steerer(observers=[calls.append]), candidates=2, **OPTIONS
    )
    steered.warmup(WALLED_IN)
    assert (calls, steered.decision) == ([], None)
    assert_steered(steered.infer(REQUEST))
    assert (server.calls, steered.get_server_metadata()["robot"]) == (4, "rod")
    steered.reset()
    with pytest.raises(ls.ViolationError):
        steered.infer(WALLED_IN)
    assert calls[-1].context["previous_path"] is None


def collisions(client, episodes=12):
    count = 0
    for episode in range(episodes):
        world = AvoidingWorld([(0.43 + 0.14 * (episode % 2), -0.02, 0.025)])
        ended = False
        while not ended:
            request = {
                "observation/state": world.observation,
                "steering/cylinders": world.cylinders,
            }
            ended = any(any(world.step(row)[2:4]) for row in client.infer(request)["actions"][:4])
        assert world.collided or world.succeeded
        count += world.collided
    return count


def test_the_command_keeps_the_avoiding_policy_off_a_new_obstacle_and_records_it(tmp_path):
    (tmp_path / "rules.yaml").write_text(AVOIDING_CONFIG)
    with PolicyServer(avoiding_policy()) as server:
        assert collisions(WebsocketClientPolicy("127.0.0.1", server.port)) >= 3
        options = ["--upstream", server.url, "--port", "0", "--record", "run.decisions"]
        command = [sys.executable, "-m", "lexsteer", "serve", "rules.yaml", *options]
        environment = os.environ | {"LEXSTEER_API_KEY": "key"}
        with subprocess.Popen(
            command, cwd=tmp_path, env=environment, stdout=subprocess.PIPE, text=True
        ) as process:
            try:
                address = process.stdout.readline().split()[-1]
                assert address.startswith("ws://127.0.0.1:")
                calls = server.calls
                assert collisions(WebsocketClientPolicy(address, api_key="key")) == 0
            finally:
                process.kill()
    done = run_command("replay", "rules.yaml", "run.decisions", cwd=tmp_path)
    assert done.stdout == f"0 of {(server.calls - calls) // 4} decisions change.\n"
