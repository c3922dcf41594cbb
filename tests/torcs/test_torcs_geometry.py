"""The robot's sensors against brute force, on roads built from the tracks' own XML descriptions."""

import math
import re
from xml.etree import ElementTree

import numpy as np
import pytest
from racing import PAPER_TRACKS, careful, needs_torcs

from funsearch.envs.torcs import TorcsEnv, drawing, install, installed_tracks

pytestmark = needs_torcs
ALL_ROUND = range(-180, 181, 20)
UNITS = {None: 1, "m": 1, "deg": math.pi / 180, "ft": 0.3048}


def described_edges(track):
    """Left and right edge from the track's file, starting at the origin. It must have no spirals."""
    text = (install.DATA / f"tracks/road/{track}/{track}.xml").read_text("latin-1")
    main = ElementTree.fromstring(re.sub(r"&[\w-]+;", "", text[text.index("<params") :])).find(
        "section[@name='Main Track']"
    )

    def number(section, name):
        entry = section.find(f"attnum[@name='{name}']")
        return float(entry.get("val")) * UNITS[entry.get("unit")]

    centres, headings = [0j], [0.0]
    for segment in main.find("section[@name='Track Segments']").findall("section"):
        side = {"lft": 1, "rgt": -1, "str": 0}[segment.find("attstr[@name='type']").get("val")]
        turn = side * number(segment, "arc") if side else 0
        length = abs(turn) * number(segment, "radius") if side else number(segment, "lg")
        count = math.ceil(length / 0.25)
        for _ in range(count):
            centres.append(centres[-1] + length / count * np.exp(1j * (headings[-1] + turn / count / 2)))
            headings.append(headings[-1] + turn / count)
    across = 0.5j * number(main, "width") * np.exp(1j * np.array(headings))
    return np.array([centres + across, centres - across])


def weave(env, metres, every):
    """Readings of a car that swerves from side to side."""
    observation, info = env.reset()
    ahead = 1 + env.ray_angles.index(0)
    for step in range(100_000):
        observation[10] = observation[ahead]
        action = careful(observation, line=0.4 * math.sin(info["time"]))
        observation, _, terminated, _, info = env.step(action)
        if terminated or info["distance"] > metres:
            return
        if step % every == 0:
            yield env._reading


def errors(env, edges, metres=math.inf, every=12):
    """How far each range, trackPos and angle lies from what the polygon `edges` gives."""
    middle = edges.mean(axis=0)
    along = np.concatenate([[0], np.abs(np.diff(middle)).cumsum()])
    ranges, offsets, angles = [], [], []
    for reading in weave(env, metres, every):
        # Only the road ahead and behind counts, not a stretch that passes over a bridge.
        apart = np.abs((along - (reading.distance - env._link.lead_in)) % along[-1] - along[-1] / 2)
        car = complex(reading.x, reading.y)
        near = np.flatnonzero(apart[:-1] > along[-1] / 2 - 260)
        starts, ends = (edges[:, near] - car).ravel(), (edges[:, near + 1] - car).ravel()
        for degrees, measured in zip(env.ray_angles, reading.sensors[1:20], strict=True):
            to_axis = np.exp(-1j * (reading.yaw - math.radians(degrees)))
            a, b = starts * to_axis, ends * to_axis
            a, b = a[a.imag * b.imag < 0], b[a.imag * b.imag < 0]
            hits = a.real + (b - a).real * a.imag / (a - b).imag
            ranges.append(abs(hits[hits > 0].min(initial=200) - measured))
        here = near[np.abs(middle[near] - car).argmin()]
        leftwards = edges[0, here] - middle[here]
        offsets.append(abs(((car - middle[here]) / leftwards).real - reading.track_pos))
        angles.append(abs(np.angle(leftwards / 1j / np.exp(1j * (reading.yaw + reading.angle)))))
    return np.array(ranges), np.array(offsets), np.array(angles)


@pytest.mark.parametrize(
    ("track", "options"),
    [*((track, {}) for track in PAPER_TRACKS[:5]), ("aalborg", {"ray_angles": ALL_ROUND})],
)
def test_sensors_agree_with_the_tracks_description(track, options):
    with TorcsEnv(track, laps=1, brakes=True, control_period=0.1, **options) as env:
        env.reset()
        origin = complex(*env._link.pieces[0, :4].reshape(2, 2).mean(axis=0))
        ranges, offsets, angles = errors(env, described_edges(track) + origin)
    assert len(ranges) > 1000
    assert np.median(ranges) < 0.01
    assert np.mean(ranges < 0.05) > 0.99
    assert ranges.max() < 0.5  # a ray that grazes an edge turns millimetres into much more
    assert offsets.max() < 0.01
    assert angles.max() < 0.02


@pytest.mark.parametrize(
    "track",
    [
        pytest.param(track, marks=[] if track == "ruudskogen" else [pytest.mark.slow])
        for track in installed_tracks()
    ],
)
def test_ranges_agree_with_the_drawn_outline(track):
    with TorcsEnv(track, laps=1, brakes=True, control_period=0.1, ray_angles=ALL_ROUND) as env:
        env.reset()
        ranges, _, _ = errors(env, drawing.outline(env._link.pieces, spacing=0.25), metres=3000)
    assert len(ranges) > 50
    assert np.mean(ranges < 0.05) > 0.99
    assert ranges.max() < 2  # on some tracks the end does not quite meet the start
