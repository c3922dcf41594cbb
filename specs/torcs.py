"""Drive a racing car for three laps in TORCS, as fast as possible without leaving the road.

`policy(obs, memory)` returns `[steer, accel]`, which is held for `control_period` seconds. Steer runs from -1
(full right) to 1 (full left, 21 degrees) and accel from 0 to 1. The car starts at rest. Gears are automatic
and there is no brake: it slows only by coasting. `memory` is a dictionary that lasts for the race.
The sensors are:

    obs.angle         the road's heading minus the car's, in radians; positive when the car points right
    obs.trackPos      0 in the middle of the road, 1 at its left edge and -1 at its right edge
    obs.track         19 distances to the road's edge, in metres and at most 200, from left to right at
                      45, 19, 12, 7, 4, 2.5, 1.7, 1, 0.5 and 0 degrees and their mirror images
    obs.speedX, obs.speedY, obs.speedZ    forwards, to the left and upwards, in km/h
    obs.wheelSpinVel  four wheels, the front pair first, in rad/s
    obs.rpm           the engine's speed

The race ends early if the car leaves the road, turns back, or after its first 10 s is slower than `min_speed`
km/h. Distance counts until the laps are complete, and then time.
The driver will also be tested on tracks that it has never seen.
"""

import funsearch

TRACK = funsearch.option("track", "g-track-1")
IS_EASY = TRACK == "g-track-1"  # no hairpins: a slow candidate is hopeless, and a search is soon done
THROTTLE = funsearch.option("throttle", "unsigned")
if THROTTLE not in ("unsigned", "signed"):
    raise funsearch.FunsearchError(f"throttle must be unsigned or signed, not {THROTTLE!r}")
BRAKES = THROTTLE == "signed"

BLOCKS = funsearch.Blocks(
    frame=f"""
        steer = NUMBER(-1.0, 1.0) * VALUE
        accel = NUMBER(0.0, 1.0)
        ...
        return [max(-1.0, min(1.0, steer)), max({-1.0 if BRAKES else 0.0}, min(1.0, accel))]
    """,
    statements=[
        "steer += NUMBER(-1.0, 1.0) * VALUE",
        "steer += NUMBER(-1.0, 1.0) * VALUE",
        "accel += NUMBER(-1.0, 1.0) * VALUE",
        "accel += NUMBER(-4.0, 4.0) * (NUMBER(0.0, 1.5) - VALUE)",
    ],
    # Sensors are scaled to about 1, so that one range of gains suits them all.
    values=[
        "obs.angle",
        "obs.trackPos",
        "obs.speedX / 100",
        "obs.speedY / 20",
        "obs.track[NUMBER(0, 18)] / 100",
    ],
)


@funsearch.evolve(blocks=BLOCKS)
def policy(obs, memory):
    return [0.0, 0.5]


def splits() -> dict[str, funsearch.Split]:
    """The paper's pairs of unseen tracks, together as `ood` and each under its own name."""
    period = float(funsearch.option("period", "0.2"))
    pairs = {"g-track-1": ["g-track-2", "eroad"], "aalborg": ["alpine-2", "ruudskogen"]}
    unseen = pairs.get(TRACK) or [name for pair in pairs.values() for name in pair if name != TRACK]

    def race(*tracks, **options):
        options |= {"signed_throttle": True} if BRAKES else {}
        return funsearch.Split(
            "funsearch/Torcs-v0", len(tracks), track=tracks, laps=3, control_period=period, **options
        )

    return {
        "train": race(TRACK, min_speed=30 if IS_EASY else 10),
        "validation": race("g-track-3" if TRACK in ("aalborg", "e-track-6") else "e-track-6"),
        "ood": race(*unseen),
        **{name: race(name) for name in unseen},
    }


def other_tracks() -> dict[str, object]:
    """One lap each of road tracks that no split has. Some have hairpins, so a car may be slow."""
    names = ["aalborg", "brondehach", "e-track-1", "e-track-2", "e-track-3", "forza", "g-track-1", "wheel-1"]
    return {"track": [name for name in names if name != TRACK], "laps": 1, "min_speed": 10}


@funsearch.run(
    splits=splits(),
    ranges=other_tracks(),
    harden=other_tracks(),
    solved=1,
    meaning="The score is the share of the three laps that is driven. The fitness of a finished race is 1 "
    "plus its mean speed in hundreds of m/s; that of another is its score, reduced for swerving and "
    "for driving off the centre."
    + (" This car does have a brake: accel runs from -1 to 1, and brakes below 0." if BRAKES else ""),
    baseline="ddpg",
    methods={
        "ddpg": {
            "steps": 1_500_000,
            "alongside_steps": 20_000,
            "reward_scale": 0.01,
            "check_every": 10_000,
            "check_steps": 1500,
        }
    },
    # Three laps cost a hundred times more than a mutation, so each sample builds on the latest results.
    search={
        "samples": 600 if IS_EASY else 2000,
        "islands": 4,
        "reset_period": 200,
        "samples_per_prompt": 1,
        "concurrency": 2,
    },
)
def evaluate(episode: funsearch.Episode) -> dict[str, float | str]:
    info = episode.info
    result = {"score": info["progress"], "damage": info["damage"]}
    if info["ending"] == "finished":
        seconds = sum(info["lap_times"])
        return result | {
            "fitness": 1 + info["distance"] / seconds / 100,  # 1, and the mean speed in hundreds of m/s
            "lap_time": seconds / len(info["lap_times"]),
            "feedback": f"laps of {', '.join(f'{lap:.1f}' for lap in info['lap_times'])} s",
        }
    # Distance alone favours lucky swerves. The paper's reward discounts what was not driven straight.
    steady_metres = episode.total_reward / 3.6 * info["time"] / max(episode.steps, 1)
    where = f"{info['distance']:.0f} m and {info['time']:.0f} s on {info['track']}"
    return result | {
        "fitness": info["progress"] * min(max(steady_metres / max(info["distance"], 1), 0.1), 1),
        "crash_distance": info["distance"],
        "feedback": f"{info['ending'] or 'stopped'} after {where}",
    }
