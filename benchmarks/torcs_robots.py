"""Lap times of TORCS's own robots in the same car and race as `funsearch/Torcs-v0`: a yardstick for drivers.

They brake, shift for themselves, bring their own car set-ups and know the whole track in advance.
"""

import subprocess
import sys
import tempfile
from pathlib import Path
from xml.etree import ElementTree

from funsearch.envs.torcs import install

TRACKS = ("g-track-1", "g-track-2", "eroad", "aalborg", "alpine-2", "ruudskogen")
ROBOTS = {"berniw": 3, "bt": 2}  # the index at which each drives the car1-trb1
LAPS = 3


def lap_times(track: str, robot: str) -> list[float]:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        (folder / "drivers" / robot).mkdir(parents=True)
        (folder / "drivers" / robot / f"{robot}.so").symlink_to(
            install.LIBRARY / "drivers" / robot / f"{robot}.so"
        )
        command = install.prepare_practice(folder, track, robot, ROBOTS[robot], LAPS)
        libraries = {"LD_LIBRARY_PATH": str(install.LIBRARY / "lib")}
        subprocess.run(command, cwd=install.DATA, env=libraries, capture_output=True, check=True, timeout=120)
        (results,) = folder.glob("results/*/*.xml")
        return [
            float(lap.attrib["val"]) for lap in ElementTree.parse(results).iterfind(".//attnum[@name='time']")
        ]


def main() -> int:
    install.check_torcs()
    print(f"mean of {LAPS} laps from a standing start, in seconds")
    for track in TRACKS:
        for robot in ROBOTS:
            laps = lap_times(track, robot)
            if len(laps) != LAPS:
                sys.exit(f"{robot} did not finish on {track}: {laps}")
            print(
                f"{track:<11} {robot:<7} {sum(laps) / LAPS:6.1f}  ({', '.join(f'{lap:.1f}' for lap in laps)})"
            )
    return 0


if __name__ == "__main__":
    sys.exit(main())
