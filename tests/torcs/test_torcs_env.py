import math
import re

import gymnasium
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env
from hypothesis import given, settings
from hypothesis import strategies as st
from racing import PAPER_TRACKS, careful, needs_torcs, play

from funsearch.envs.torcs import TorcsEnv, installed_tracks

pytestmark = needs_torcs
LENGTHS = dict(zip(PAPER_TRACKS, (2057.56, 3185.83, 3260.43, 2587.54, 3773.57, 3274.20), strict=True))


@pytest.mark.filterwarnings("ignore:.*(symmetric and normalized|not having a spec)")
@pytest.mark.parametrize("options", [{}, {"brakes": True, "scaled": True, "render_mode": "rgb_array"}])
def test_it_is_a_gymnasium_environment(options):
    with TorcsEnv(**options) as env:
        check_env(env)
        assert env.observation_space.shape == (29,)
        assert sum(name[1] if isinstance(name, tuple) else 1 for name in env.observation_names) == 29


@pytest.mark.parametrize("track", PAPER_TRACKS)
def test_a_careful_driver_laps_the_papers_tracks(track):
    with TorcsEnv(track, laps=1, brakes=True, control_period=0.1) as env:
        seen, terminated, info = play(env)
    assert (terminated, info["ending"], info["progress"], info["damage"]) == (True, "finished", 1.0, 0)
    assert info["distance"] == pytest.approx(100 + LENGTHS[track], abs=0.1)
    assert info["lap_times"] == [pytest.approx(info["time"], abs=0.12)]
    assert all(np.frombuffer(observation, np.float32) in env.observation_space for observation in seen)


def test_every_installed_track_starts():
    for track in installed_tracks():
        with TorcsEnv(track, max_steps=30, brakes=True, control_period=0.1) as env:
            _, _, info = play(env)
        assert info["ending"] == "out of steps", track
        assert 2 < info["distance"] < 60, track


def test_lap_times_are_simulated_time_whatever_the_control_period():
    laps = []
    for period in (0.02, 0.1):
        with TorcsEnv(laps=2, brakes=True, control_period=period) as env:
            seen, _, info = play(env)
        assert sum(info["lap_times"]) == pytest.approx(info["time"], abs=period + 0.03)
        assert info["time"] / (len(seen) - 1) == pytest.approx(period, rel=0.1)
        laps.append(info["lap_times"])
    assert laps[0] == pytest.approx(laps[1], abs=0.5)
    assert laps[0][0] > laps[0][1] + 4  # the standing start and the 100 m before the line


def test_episodes_repeat_across_resets_and_instances():
    def wild(observation):
        return [0.3 * math.sin(observation[21]), 1, 0]

    with TorcsEnv(brakes=True, max_steps=600) as first, TorcsEnv(brakes=True, max_steps=600) as second:
        expected = play(first)
        assert play(first, wild) != expected
        second.reset()
        assert (
            play(first, seed=7, before_step=lambda _: second.step([0, 0, 0]) and second.reset()) == expected
        )
        assert play(second) == expected


@pytest.mark.parametrize("beta", [1.0, 0.5])
def test_the_reward_is_the_papers(beta):
    with TorcsEnv(beta=beta, brakes=True, control_period=0.1) as env:
        observation, _ = env.reset()
        for _ in range(100):
            observation, reward, *_ = env.step(careful(observation, line=-0.4))
            angle, offset, speed = observation[[0, 20, 21]].tolist()
            assert reward == pytest.approx(
                beta * speed * math.cos(angle) - abs(speed * math.sin(angle)) - speed * abs(offset)
            )
    assert offset < -0.3 and speed > 50


@pytest.mark.parametrize("steer", [0.2, -0.2])
def test_leaving_the_road_ends_the_episode_even_within_a_long_step(steer):
    with TorcsEnv("aalborg", control_period=1.0) as env:
        seen, terminated, info = play(env, lambda _: [steer, 0.4])
        with pytest.raises(gymnasium.error.ResetNeeded):
            env.step([0, 0])
    last = np.frombuffer(seen[-1], np.float32)
    assert (terminated, info["ending"], info["lap_times"]) == (True, "left the road", [])
    assert 1 < last[20] * np.sign(steer) < 1.05  # positive is left, for the wheel and for trackPos
    assert last[0] * steer < 0
    assert (last[1:20] == -1).all()
    assert 10 < info["distance"] < 40
    assert info["progress"] == pytest.approx(info["distance"] / (100 + 3 * LENGTHS["aalborg"]), rel=1e-4)


def test_turning_back_ends_the_episode():
    with TorcsEnv("b-speedway") as env:  # wide enough for a U-turn
        seen, _, info = play(env, lambda observation: [1, 0.1 * (15 - observation[21])])
    assert info["ending"] == "turned back"
    assert np.frombuffer(seen[-1], np.float32)[0] == pytest.approx(-math.pi / 2, abs=0.03)


@pytest.mark.parametrize(("min_speed", "seconds"), [(5, 10), (0, 80 + LENGTHS["g-track-1"] / 10)])
def test_a_slow_car_is_stopped_before_torcs_removes_it(min_speed, seconds):
    def crawl(observation):
        return [0.3 * careful(observation)[0], 0.05 * (3 - observation[21])]

    with TorcsEnv(control_period=0.2, min_speed=min_speed) as env:
        _, terminated, info = play(env, crawl)
    assert (terminated, info["ending"]) == (True, "too slow")
    assert info["time"] == pytest.approx(seconds + 0.1, abs=0.15)


def test_gears_shift_and_brakes_brake():
    with TorcsEnv("b-speedway", brakes=True, control_period=0.1) as env:
        observation, _ = env.reset()
        for _ in range(200):
            observation, *_ = env.step([0.3 * careful(observation)[0], 0.8, 0])
        assert observation[21] > 180  # first gear ends at 86
        for _ in range(40):
            observation, *_ = env.step([0.3 * careful(observation)[0], 0, 0.3])
        assert observation[21] < 100


def test_a_signed_throttle_is_the_two_pedals_in_one():
    def pedals(observation):
        steer, accel, _ = careful(observation)
        return [steer, accel, -accel]

    options = {"track": "aalborg", "control_period": 0.1, "max_steps": 300}
    with TorcsEnv(signed_throttle=True, **options) as signed, TorcsEnv(**options) as plain:
        assert signed.action_space.low.tolist() == [-1, -1]
        braking, coasting = (play(env, lambda seen: pedals(seen)[:2])[0] for env in (signed, plain))
    with TorcsEnv(brakes=True, **options) as env:
        assert play(env, pedals)[0] == braking != coasting


def test_the_seed_chooses_among_tracks():
    with TorcsEnv(["eroad", "aalborg"]) as env:
        assert [env.reset(seed=seed)[1]["track"] for seed in (4, 5, 6)] == ["eroad", "aalborg", "eroad"]
        assert {env.reset()[1]["track"] for _ in range(12)} == {"eroad", "aalborg"}


@pytest.fixture(scope="module")
def shared_env():
    with TorcsEnv(control_period=0.2) as env:
        yield env


@settings(max_examples=25)
@given(st.lists(st.tuples(*[st.floats(allow_nan=False, allow_infinity=False)] * 2), max_size=20))
def test_actions_out_of_range_are_clipped(shared_env, actions):
    def drive(actions):
        shared_env.reset()
        steps = []
        for action in actions:
            observation, _, terminated, _, _ = shared_env.step(action)
            assert observation in shared_env.observation_space
            steps.append(observation.tolist())
            if terminated:
                break
        return steps

    assert drive(actions) == drive(np.clip(action, [-1, 0], 1) for action in actions)


@pytest.mark.parametrize(
    "action", [[math.nan, 0], [0, math.inf], [0], [0, 0, 0], 0.5, None, ["0", "1"], [10**400, 0]]
)
def test_a_malformed_action_is_refused(shared_env, action):
    shared_env.reset()
    with pytest.raises(ValueError, match="2 finite numbers"):
        shared_env.step(action)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"track": "monaco"}, "no TORCS track is called 'monaco'.*aalborg"),
        ({"track": "../road/eroad"}, "no TORCS track"),
        ({"track": []}, "at least one"),
        ({"laps": 0}, "laps"),
        ({"laps": 1.5}, "laps must be an integer"),
        ({"beta": math.nan}, "beta"),
        ({"max_steps": -1}, "max_steps"),
        ({"control_period": 0.001}, "control_period"),
        ({"control_period": "fast"}, "control_period"),
        ({"ray_angles": [0, 1]}, "19 angles"),
        ({"brakes": "false"}, "brakes must be True or False"),
        ({"brakes": True, "signed_throttle": True}, "choose one"),
        ({"scaled": "no"}, "scaled must be True or False"),
        ({"render_mode": "human"}, "render_mode"),
    ],
)
def test_a_bad_option_is_refused(options, cause):
    with pytest.raises(ValueError, match=cause):
        TorcsEnv(**options)


def test_the_picture_shows_the_line_so_far_by_speed():
    def colours(frame):
        pixels = frame[:-32].reshape(-1, 3).astype(int)
        return pixels[np.ptp(pixels, axis=1) > 100]

    with TorcsEnv(brakes=True, control_period=0.1, max_steps=300, render_mode="rgb_array") as env:
        play(env)
        driven = colours(env.render())
        env.reset()
        assert len(colours(env.render())) == 0
    assert len(driven) > 500
    assert {1, 2} <= set(driven.argmax(axis=1))  # green at 100 km/h, blue at the start


def test_the_text_frame_shows_the_line_so_far():
    with TorcsEnv(brakes=True, control_period=0.1, max_steps=300, render_mode="ansi") as env:
        _, _, info = play(env)
        frame = env.render()
    plain = re.sub(r"\x1b\[[0-9;]*m", "", frame)
    assert plain.count("@") == 1
    assert f"g-track-1  lap 1/3  {info['time']:.1f} s  {info['distance']:.0f} m" in plain
    assert max(map(len, plain.splitlines())) <= 80 and len(plain.splitlines()) <= 24
    assert len(set(re.findall(r"38;2;[0-9;]+", frame.rsplit("\n", 1)[0]))) > 10


@pytest.mark.parametrize("lost", [{"speed": math.nan}, {"sensors": np.full(29, np.nan, np.float32)}])
def test_a_reading_that_is_not_a_number_ends_the_episode(monkeypatch, lost):
    with TorcsEnv() as env:
        env.reset()
        before, *_ = env.step([0.0, 1.0])
        step = env._link.step
        monkeypatch.setattr(env._link, "step", lambda command: step(command)._replace(**lost))
        after, reward, terminated, _, info = env.step([0.0, 1.0])
    assert (after.tolist(), reward, terminated, info["ending"]) == (before.tolist(), 0, True, "left the road")
