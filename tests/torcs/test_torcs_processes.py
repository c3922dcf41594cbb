"""Installing, starting, mending and ending the simulator."""

import gc
import os
import shutil
import signal
import subprocess
import sys
import tempfile
import textwrap
import time

import psutil
import pytest
from racing import all_end, needs_torcs, play

from funsearch.core import FunsearchError
from funsearch.envs.torcs import TorcsEnv, install, simulator


def processes(env):
    """The template and the episode's fork."""
    template = psutil.Process(env._link._process._popen.pid)
    return [template, *template.children()]


def python(script):
    return subprocess.Popen(
        [sys.executable, "-c", textwrap.dedent(script)], stdout=subprocess.PIPE, text=True
    )


@pytest.fixture
def env():
    with TorcsEnv(brakes=True, max_steps=200) as env:
        yield env


def test_a_missing_torcs_gives_the_install_command(monkeypatch, tmp_path):
    monkeypatch.setattr(install, "LIBRARY", tmp_path)
    with pytest.raises(FunsearchError, match="sudo apt install torcs"):
        TorcsEnv()


@needs_torcs
def test_another_version_is_refused_before_it_runs(monkeypatch, tmp_path):
    (tmp_path / "lib").mkdir()
    (tmp_path / "lib/libclient.so").write_bytes(b"\x001.3.8\x00")
    (tmp_path / "torcs-bin").touch()
    monkeypatch.setattr(install, "LIBRARY", tmp_path)
    with pytest.raises(FunsearchError, match="not the one that the robot knows"):
        TorcsEnv()


@needs_torcs
def test_another_memory_layout_is_refused(env, monkeypatch, tmp_path):
    (tmp_path / "robot.c").write_text(install._SOURCE.read_text().replace("CAR_NAME = 4", "CAR_NAME = 8"))
    monkeypatch.setattr(install, "_SOURCE", tmp_path / "robot.c")
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    with pytest.raises(FunsearchError, match="not the one that the robot knows"):
        env.reset()


@needs_torcs
def test_the_robot_is_compiled_once_into_the_cache(env, monkeypatch, tmp_path):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    with monkeypatch.context() as patch:
        patch.setenv("PATH", str(tmp_path))
        with pytest.raises(FunsearchError, match="sudo apt install gcc"):
            env.reset()
    expected = play(env)
    env.close()
    assert [path.suffix for path in (tmp_path / "funsearch").iterdir()] == [".so"]
    monkeypatch.setenv("PATH", str(tmp_path))
    assert play(env) == expected


@needs_torcs
@pytest.mark.parametrize("victim", [0, 1], ids=["template", "episode"])
def test_a_simulator_that_dies_is_replaced_unnoticed(env, victim):
    def sabotage(step):
        if step in (1, 60, 61, 200):
            victims = processes(env)
            victims[victim].kill()
            assert all_end(victims)

    expected = play(env)
    assert play(env, before_step=sabotage) == expected
    processes(env)[victim].kill()
    assert play(env) == expected


@needs_torcs
def test_a_simulator_that_hangs_is_replaced_unnoticed(env, monkeypatch):
    stopped = []

    def sabotage(step):
        if step == 100:
            stopped.extend(processes(env))
            stopped[1].suspend()

    expected = play(env)
    monkeypatch.setattr(simulator, "_STEP_SECONDS", 1.0)
    assert play(env, before_step=sabotage) == expected
    stopped.extend(processes(env))
    stopped[2].suspend()
    assert play(env) == expected
    assert all_end(stopped)


@needs_torcs
def test_a_lasting_fault_is_raised_and_ends_no_episode(env, monkeypatch, tmp_path):
    env.reset()
    processes(env)[1].kill()
    (tmp_path / "torcs-bin").symlink_to(shutil.which("false"))
    monkeypatch.setattr(install, "LIBRARY", tmp_path)
    with pytest.raises(FunsearchError, match=r"failed 3 times in a row on g-track-1.*while starting"):
        env.step([0, 1, 0])


@needs_torcs
def test_a_replay_that_differs_is_a_fault(env):
    env.reset()
    for _ in range(20):
        env.step([0, 1, 0])
    env._link._commands.pop()
    processes(env)[1].kill()
    with pytest.raises(FunsearchError, match="did not repeat"):
        env.step([0, 1, 0])


@needs_torcs
def test_an_interrupted_step_leaves_no_answer_for_the_next_episode(env, monkeypatch):
    def interrupt(*_):
        raise KeyboardInterrupt

    expected = play(env)
    env.reset()
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(simulator._Process, "_read", interrupt)
        env.step([0, 1, 0])
    assert play(env) == expected


@needs_torcs
@pytest.mark.parametrize("closed", [True, False], ids=["closed", "forgotten"])
def test_nothing_is_left_behind(closed, monkeypatch, tmp_path):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    gc.collect()
    descriptors = psutil.Process().num_fds()
    env = TorcsEnv()
    for _ in range(5):
        env.reset()
    victims = processes(env)
    assert len(victims) == 2
    if closed:
        env.close()
    else:
        del env
    assert all_end(victims)
    assert psutil.Process().num_fds() == descriptors
    assert not list(tmp_path.iterdir())


@needs_torcs
@pytest.mark.parametrize("hung", [False, True])
def test_no_simulator_outlives_a_killed_run(hung):
    script = """
        import signal
        from funsearch.envs.torcs import TorcsEnv
        env = TorcsEnv()
        env.reset()
        print("racing", flush=True)
        signal.pause()
    """
    with python(script) as run:
        try:
            assert run.stdout.readline() == "racing\n"
            victims = psutil.Process(run.pid).children(recursive=True)
            for victim in victims if hung else ():
                victim.suspend()
                while victim.status() != psutil.STATUS_STOPPED:
                    time.sleep(0.01)
        finally:
            run.send_signal(signal.SIGKILL)
    assert len(victims) == 2
    assert all_end(victims)


@needs_torcs
@pytest.mark.skipif(os.getuid() != 0, reason="the other tests already run as an ordinary user")
def test_an_ordinary_user_without_a_home_drives_the_same_race():
    script = """
        import os, pathlib, shutil, tempfile
        from funsearch.envs.torcs import TorcsEnv, install

        def race():
            with TorcsEnv() as env:
                env.reset()
                print([env.step([0.1, 1])[0] for _ in range(100)][-1].tobytes().hex())

        race()
        tempfile.tempdir = "/tmp"
        with tempfile.TemporaryDirectory() as folder:  # the checkout may be for root's eyes only
            install._SOURCE = pathlib.Path(shutil.copy(install._SOURCE, folder))
            shutil.chown(folder, 65534)
            shutil.chown(install._SOURCE, 65534)
            os.environ.update(XDG_CACHE_HOME="/nonexistent/.cache", TMPDIR="/tmp", PATH=os.defpath)
            os.setgroups([])
            os.setgid(65534)
            os.setuid(65534)
            race()
    """
    with python(script) as run:
        as_root, as_nobody = run.stdout.read().split()
    assert run.returncode == 0
    assert as_root == as_nobody
