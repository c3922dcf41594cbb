"""The process that trains a baseline for `Alongside`. It never opens the database."""

import os
import queue
import sys
import threading
from collections.abc import Callable
from typing import Any, NoReturn

import msgpack

from funsearch.core import FunsearchError
from funsearch.learners import methods
from funsearch.spec.loader import load_spec
from funsearch.training import session, shards
from funsearch.training.plan import make_plan


def _listen(source: int, requests: "queue.Queue[dict[str, Any]]") -> NoReturn:
    """Input closes when the coordinator dies, however it dies."""
    with os.fdopen(source, "rb") as pipe:
        while len(prefix := pipe.read(8)) == 8:
            length = int.from_bytes(prefix)
            if len(data := pipe.read(length)) == length:
                requests.put(msgpack.unpackb(data))
    os._exit(1)


def _serve(receive: Callable[[], dict[str, Any]], send: Callable[[dict[str, Any]], None]) -> None:
    try:
        first = receive()
        spec = load_spec(**first["spec"])
        plan = make_plan(spec, **first["choices"], alongside=True)
        send(vars(plan))
        while request := receive():
            if "train" in request:
                for update in shards.updates(spec, plan, request["train"]):
                    send(vars(update))
            else:
                send(session.test(spec, methods.load(plan.method, request["test"]).policy, request["split"]))
    except FunsearchError as error:
        send({"refusal": str(error)})


def main() -> None:
    # The pipes move to private descriptors, out of reach of whatever a user's environment reads or prints.
    source, sink = os.dup(0), os.fdopen(os.dup(1), "wb")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)
    sys.stdout = sys.stderr
    requests: queue.Queue[dict[str, Any]] = queue.Queue()
    threading.Thread(target=_listen, args=(source, requests), daemon=True).start()

    def send(message: dict[str, Any]) -> None:
        data = msgpack.packb(message, default=lambda value: value.item())  # NumPy's scalars
        sink.write(len(data).to_bytes(8) + data)
        sink.flush()

    _serve(requests.get, send)


if __name__ == "__main__":
    main()
