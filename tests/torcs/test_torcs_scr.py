"""The SCR client against a loopback server of our own, written from the protocol's description."""

import re
import socket
import threading
from contextlib import contextmanager

import numpy as np
import pytest
from racing import needs_torcs, play

from funsearch.core import FunsearchError
from funsearch.envs.torcs import TorcsEnv, scr
from funsearch.envs.torcs.link import TICK, Command
from funsearch.envs.torcs.simulator import Simulator

SIZES = {
    "angle": 1,
    "track": 19,
    "trackPos": 1,
    "speedX": 1,
    "speedY": 1,
    "speedZ": 1,
    "wheelSpinVel": 4,
    "rpm": 1,
}


def state(sensors=range(29), **race):
    values = iter(sensors)
    groups = {name: [next(values) for _ in range(size)] for name, size in SIZES.items()}
    race = {"curLapTime": 0, "lastLapTime": 0, "distRaced": 0, "distFromStart": 975, "damage": 0} | race
    groups |= {name: [value] for name, value in race.items()} | {"opponents": [200] * 36, "extra": [1, 2]}
    return "".join(f"({name} {' '.join(f'{x:g}' for x in groups[name])})" for name in sorted(groups))


@contextmanager
def serve(race, deaf=0):
    """Yields the address and the requests. `race(angles)` yields states and is sent each parsed reply."""
    server = socket.socket(socket.AF_INET, socket.SOCK_DGRAM)
    server.bind(("127.0.0.1", 0))
    requests = []

    def answer():
        running = None
        while (request := server.recvfrom(1000))[0]:
            text, client = request[0].decode(), request[1]
            requests.append(text)
            if len(requests) <= deaf:
                continue
            if running is None and text.startswith("SCR(init "):
                running = race([float(word) for word in text[9:-1].split()])
                replies = ["***identified***", next(running)]
            elif "(meta 1)" in text:
                running, replies = None, ["***restart***"]
            elif running and not text.startswith("SCR"):
                replies = [running.send({k: float(v) for k, v in re.findall(r"\((\w+) (\S+?)\)", text)})]
            else:
                continue
            for reply in filter(None, replies):
                server.sendto(reply.encode() + b"\0", client)

    thread = threading.Thread(target=answer)
    thread.start()
    try:
        yield f"127.0.0.1:{server.getsockname()[1]}", requests
    finally:
        server.sendto(b"", server.getsockname())
        thread.join()
        server.close()


def scripted(*states):
    def race(_):
        for text in states:  # noqa: UP028 (a tuple cannot be sent to)
            yield text

    return race


def real_race(angles):
    car = Simulator("g-track-1", angles)
    try:
        now = car.reset()
        while True:
            reply = yield state(
                now.sensors,
                curLapTime=now.lap_time,
                lastLapTime=now.last_lap,
                distRaced=now.distance,
                distFromStart=(now.distance - car.lead_in) % car.length,
            )
            now = car.step(Command(reply["steer"], reply["accel"], reply["brake"], TICK, int(reply["gear"])))
    finally:
        car.close()


@needs_torcs
def test_a_lap_over_udp_is_the_lap_over_pipes():
    options = {"laps": 1, "brakes": True, "control_period": 0.1}
    with TorcsEnv(**options) as env:
        _, _, expected = play(env)
    with serve(real_race) as (address, _), TorcsEnv(scr=address, **options) as env:
        _, _, info = play(env)
        assert env.reset()[1]["distance"] == 0
    assert (info["ending"], info["progress"]) == ("finished", 1.0)
    assert info["lap_times"] == pytest.approx(expected["lap_times"], abs=0.3)
    assert info["time"] == pytest.approx(expected["time"], abs=0.4)
    assert info["distance"] == pytest.approx(expected["distance"], abs=0.1)


def test_greeting_countdown_replies_and_restart():
    race = scripted(state([0] * 29, curLapTime=-0.02), state(), state([0] * 29))
    with (
        serve(race, deaf=1) as (address, requests),
        TorcsEnv(scr=address, ray_angles=range(-90, 91, 10)) as env,
    ):
        np.testing.assert_array_equal(env.reset()[0], range(29))
        env.step([-0.25, 3])
        np.testing.assert_array_equal(env.reset()[0], range(29))
    assert requests[0] == requests[1] == f"SCR(init {' '.join(map(str, range(-90, 91, 10)))})"
    replies = [request for request in requests if not request.startswith("SCR")]
    assert (
        replies[1] == "(accel 1.000000)(brake 0.000000)(gear 1)(steer -0.250000)(clutch 0)(focus 0)(meta 0)"
    )
    assert replies[2] == replies[-1] == "(meta 1)"


@pytest.mark.parametrize(
    ("answer", "cause"),
    [
        ("***shutdown***", "ended the race"),
        ("***restart***", "ended the race"),
        ("", "stopped answering"),
        ("\x1b[2Jhello", r"no valid 'angle': '\\x1b"),
        (state().replace("(rpm 28)", "(rpm nan)"), "no valid 'rpm'"),
        (state().replace("(track 1 ", "(track "), "no valid 'track'"),
    ],
)
def test_a_server_fault_is_raised_and_ends_no_episode(answer, cause, monkeypatch):
    with serve(scripted(state(), answer)) as (address, _), TorcsEnv(scr=address) as env:
        env.reset()
        monkeypatch.setattr(scr, "_STEP_SECONDS", 10 if answer else 0.1)
        with pytest.raises(FunsearchError, match=cause):
            env.step([0, 1])


def test_a_silent_server_is_named(monkeypatch):
    monkeypatch.setattr(scr, "_HANDSHAKE_SECONDS", 0.1)
    with (
        serve(scripted(), deaf=99) as (address, _),
        TorcsEnv(scr=address) as env,
        pytest.raises(FunsearchError, match=f"{address} did not answer"),
    ):
        env.reset()


@pytest.mark.parametrize(
    "address", ["localhost", ":3001", "localhost:0", "localhost:70000", "udp://a:1", 3001]
)
def test_a_malformed_address_is_refused(address):
    with pytest.raises(ValueError, match="HOST:PORT"):
        TorcsEnv(scr=address)
