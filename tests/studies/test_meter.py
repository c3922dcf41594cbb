from types import SimpleNamespace

from funsearch.studies.meter import Meter, duration


def job(key, method, done=0.0):
    cell = SimpleNamespace(task="maze", experiment=SimpleNamespace(method=method))
    return SimpleNamespace(key=key, cell=cell, done=done)


def test_the_time_left_follows_each_methods_own_pace():
    now = [0.0]
    meter = Meter(2, lambda: now[0])
    slow, fast = [job(i, "slow") for i in range(4)], [job(i, "fast") for i in range(4, 8)]
    meter.expect([*slow, *fast])
    meter.begin(slow[0])
    meter.begin(fast[0])
    assert meter.seconds_left() is None
    now[0] = 4  # spent on starting
    meter.advance(slow[0], 0.0625)
    now[0] = 10
    meter.advance(slow[0], 0.125)
    meter.end(fast[0])
    assert (meter.seconds_left(), meter.counts) == ((87.5 + 3 * 100 + 3 * 10) / 2, (1, 8))


def test_a_resumed_job_is_judged_by_what_it_has_added_and_the_last_runs_alone():
    now = [0.0]
    meter, resumed = Meter(8, lambda: now[0]), job(0, "a", done=0.5)
    meter.expect([resumed])
    meter.begin(resumed)
    meter.advance(resumed, 0.625)
    now[0] = 30
    meter.advance(resumed, 0.75)
    assert meter.seconds_left() == 60


def test_durations_are_rounded():
    assert list(map(duration, (0.1, 42, 610, 9000))) == ["5 s", "40 s", "10 min", "2.5 h"]
