"""Find Debian's TORCS, compile the robot, and lay out the files of a race."""

import hashlib
import os
import platform
import shutil
import subprocess
import sys
from collections.abc import Mapping
from pathlib import Path
from typing import Any
from xml.sax.saxutils import quoteattr

from funsearch.core import FunsearchError

LIBRARY = Path("/usr/lib/x86_64-linux-gnu/torcs")
DATA = Path("/usr/share/games/torcs")
UNKNOWN_BUILD = (
    "this build of TORCS is not the one that the robot knows, Debian's 1.3.7 for x86-64. "
    "A build with the SCR server can be driven over UDP: give `scr='HOST:PORT'`."
)
_ROBOT = "funsearch"  # also the function that robot.c exports
_CAR = "car1-trb1"
_SOURCE = Path(__file__).with_name("robot.c")
_FLAGS = ("-O2", "-shared", "-fPIC", "-fno-strict-aliasing", "-ffp-contract=off")


def installed_tracks() -> dict[str, str]:
    """The category (`road`, `oval` or `dirt`) of every installed track, by name."""
    folders = sorted(DATA.glob("tracks/*/*"))
    return {track.name: track.parent.name for track in folders if (track / f"{track.name}.xml").is_file()}


def check_torcs() -> None:
    """Refuse, with the remedy, unless the one build whose memory layout the robot knows is installed."""
    if sys.platform != "linux" or platform.machine() != "x86_64":
        raise FunsearchError(
            "TORCS runs here only on x86-64 Linux (Debian or Ubuntu: `sudo apt install torcs gcc`). "
            "Elsewhere, give the address of an SCR server: `scr='HOST:PORT'`."
        )
    if not (LIBRARY / "torcs-bin").is_file() or not (DATA / "cars" / _CAR).is_dir():
        raise FunsearchError("TORCS is not installed. On Debian or Ubuntu: `sudo apt install torcs gcc`.")
    menus = LIBRARY / "lib/libclient.so"  # the only file that holds the version
    if not menus.is_file() or b"\x001.3.7\x00" not in menus.read_bytes():
        raise FunsearchError(UNKNOWN_BUILD)


def check_track(track: str) -> None:
    """TORCS crashes on a name that it does not know."""
    tracks = installed_tracks()
    if not isinstance(track, str) or track not in tracks:
        raise ValueError(f"no TORCS track is called {track!r}. Installed: {', '.join(sorted(tracks))}.")


def prepare_race(folder: Path, track: str) -> list[str]:
    """Fill an empty folder with what TORCS reads at start-up. Returns the command, to be run in `DATA`."""
    driver = folder / "drivers" / _ROBOT
    driver.mkdir(parents=True)
    (driver / f"{_ROBOT}.so").symlink_to(_compiled_robot(spare=folder))
    entry = {"name": _ROBOT, "team": _ROBOT, "car name": _CAR}
    _write_parameters(driver / f"{_ROBOT}.xml", {"Robots": {"index": {"0": entry}}})
    return prepare_practice(folder, track, _ROBOT, index=0, laps=1_000_000)  # the environment ends the race


def prepare_practice(folder: Path, track: str, robot: str, index: int, laps: int) -> list[str]:
    """The same for any robot in `folder/drivers`: alone on the track, from a standing start."""
    (folder / "modules").symlink_to(LIBRARY / "modules")
    (folder / "config").mkdir()
    _write_parameters(folder / "config/raceengine.xml", {"Modules": {"track": "track", "simu": "simuv2"}})
    practice = {
        "laps": laps,
        "type": "practice",
        "starting order": "drivers list",
        "fuel consumption factor": 0,
        "damage factor": 1,
        "maximum dammage": 0,  # TORCS's spelling; 0 keeps a damaged car in the race
        "Starting Grid": {"rows": 1, "distance to start": 100, "initial speed": 0, "initial height": 0.2},
    }
    race = {
        "Header": {"name": "Practice"},
        "Tracks": {"1": {"name": track, "category": installed_tracks()[track]}},
        "Races": {"1": {"name": "Practice"}},
        "Drivers": {"1": {"module": robot, "idx": index}},
        "Practice": practice,
    }
    _write_parameters(folder / "race.xml", race)
    paths = ["-l", folder, "-L", folder, "-D", DATA, "-r", folder / "race.xml"]
    return [str(part) for part in (LIBRARY / "torcs-bin", *paths)]


def _write_parameters(path: Path, sections: Mapping[str, Any]) -> None:
    def element(name: str, value: Any) -> str:
        if isinstance(value, Mapping):
            return f"<section name={quoteattr(name)}>\n{elements(value)}</section>\n"
        kind = "attstr" if isinstance(value, str) else "attnum"
        return f"<{kind} name={quoteattr(name)} val={quoteattr(str(value))}/>\n"

    def elements(values: Mapping[str, Any]) -> str:
        return "".join(element(name, value) for name, value in values.items())

    path.write_text(f'<?xml version="1.0"?>\n<params name="{_ROBOT}">\n{elements(sections)}</params>\n')


def _compiled_robot(spare: Path) -> Path:
    """The robot in the user's cache; in `spare` for a user who has no cache to write to."""
    digest = hashlib.sha256(_SOURCE.read_bytes() + " ".join(_FLAGS).encode()).hexdigest()[:16]
    name = f"torcs-robot-{digest}.so"
    try:
        cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache").absolute() / "funsearch"
        cache.mkdir(parents=True, exist_ok=True)
        if (cache / name).is_file():
            return cache / name
    except (OSError, RuntimeError):  # RuntimeError: no home directory
        cache = spare
    return _compile((cache if os.access(cache, os.W_OK) else spare) / name)


def _compile(target: Path) -> Path:
    compiler = next(filter(None, map(shutil.which, ("cc", "gcc", "clang"))), None)
    if compiler is None:
        raise FunsearchError(
            "the TORCS robot is compiled on first use, and no C compiler was found. "
            "On Debian or Ubuntu: `sudo apt install gcc libc6-dev`."
        )
    draft = target.with_suffix(f".{os.urandom(8).hex()}.tmp")  # several workers may compile at once
    try:
        command = [compiler, *_FLAGS, "-o", str(draft), str(_SOURCE), "-lm"]
        result = subprocess.run(command, capture_output=True, text=True, errors="replace", check=False)
        if result.returncode:
            raise FunsearchError(
                f"{compiler} could not compile the TORCS robot. On Debian or Ubuntu, "
                f"`sudo apt install gcc libc6-dev` provides all it needs.\n{result.stderr[-1000:]}"
            )
        return draft.replace(target)
    finally:
        draft.unlink(missing_ok=True)
