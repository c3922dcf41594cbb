"""Runs a command until it ends or standard input closes, then ends every process that it started.

The kernel closes that pipe however our parent dies, so not even `kill -9` leaves a server on the GPU,
or an agent spending tokens.
"""

import contextlib
import os
import select
import signal
import subprocess
import sys

import psutil

_GRACE_SECONDS = 1.2


def _supervise(command: list[str]) -> int:
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(1))
    try:
        child = psutil.Popen(command, stdin=subprocess.DEVNULL, process_group=0)
    except OSError as error:
        print(error, file=sys.stderr)
        return 1
    try:
        while child.poll() is None and not select.select([sys.stdin], [], [], 0.05)[0]:
            pass
        status: int = 1 if child.returncode is None else child.returncode
        return status if status >= 0 else 128 - status  # as a shell reports a signal
    finally:
        family = []
        with contextlib.suppress(psutil.NoSuchProcess):
            family = child.children(recursive=True)  # a worker may have left the group
            child.terminate()
            psutil.wait_procs([child], timeout=_GRACE_SECONDS)
        with contextlib.suppress(ProcessLookupError, PermissionError):
            os.killpg(child.pid, signal.SIGKILL)
        for process in family:
            with contextlib.suppress(psutil.NoSuchProcess):
                process.kill()


if __name__ == "__main__":
    sys.exit(_supervise(sys.argv[1:]))
