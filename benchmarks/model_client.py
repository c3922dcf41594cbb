"""CPU time of one model sample, beside the `openai` client's typed call, on an instant local server."""

import asyncio
import itertools
import json
import multiprocessing
import socket
import time
from collections.abc import Awaitable, Callable

import openai

from funsearch.core import Ask, Candidate, Reply, Status
from funsearch.samplers.model import Endpoint, ModelSampler
from funsearch.spec.loader import load_spec

REQUESTS, CONCURRENCY, ROUNDS = 200, 8, 3
BODY = "".join(f"    if n > {k}:\n        n = (n * {k} + 1) % 97\n" for k in range(20)) + "    return n\n"
SPEC = f"@funsearch.evolve\ndef f(n):\n{BODY}\n@funsearch.run\ndef evaluate(n):\n    return f(n)\n"
CONTENT = f"Here it is:\n```python\ndef f_v2(n):\n{BODY}```\nIt mixes better."


def answer_for_ever(listener: socket.socket) -> None:
    usage = {"prompt_tokens": 1000, "completion_tokens": 400}
    body = json.dumps({"choices": [{"message": {"content": CONTENT}}], "usage": usage})
    response = (
        f"HTTP/1.1 200 OK\r\nContent-Type: application/json\r\nContent-Length: {len(body)}\r\n\r\n{body}"
    )

    class Instant(asyncio.Protocol):
        def connection_made(self, transport: asyncio.BaseTransport) -> None:
            assert isinstance(transport, asyncio.Transport)
            self.transport = transport

        def data_received(self, data: bytes) -> None:
            if data.startswith(b"GET") or data.endswith(b"}"):
                self.transport.write(response.encode())

    async def run() -> None:
        await (await asyncio.get_running_loop().create_server(Instant, sock=listener)).serve_forever()

    asyncio.run(run())


async def milliseconds(call: Callable[[], Awaitable[object]]) -> float:
    start = time.process_time()
    for _ in range(REQUESTS // CONCURRENCY):
        await asyncio.gather(*(call() for _ in range(CONCURRENCY)))
    return (time.process_time() - start) / REQUESTS * 1000


async def measure(url: str) -> None:
    spec = load_spec("benchmark.py", [1], text=SPEC)
    serial = itertools.count()

    def new_parent() -> Candidate:  # every program differs, so that no cache helps
        return Candidate(1, 1, 0, "model", Status.OK, 0, (0,), spec.seed.replace("97", str(next(serial))))

    def new_reply() -> Reply:
        return Reply(CONTENT.replace("97", str(next(serial))))

    ask = Ask(0, (new_parent(), new_parent()))
    async with (
        ModelSampler(spec, Endpoint(url, "instant"), print) as sampler,
        openai.AsyncOpenAI(base_url=url, api_key="none") as client,
    ):
        prompt = sampler.prompt(ask)
        calls: dict[str, Callable[[], Awaitable[object]]] = {
            "openai's typed request": lambda: client.chat.completions.create(
                model="instant", messages=[{"role": "user", "content": prompt}]
            ),
            "our request": lambda: sampler.sample(ask, prompt, 0),
            "building the prompt": lambda: asyncio.sleep(
                0, sampler.prompt(Ask(0, (new_parent(), new_parent())))
            ),
            "parsing the reply": lambda: asyncio.sleep(0, sampler.parse(ask, new_reply())),
        }
        for name, call in calls.items():
            print(f"{name:24}{min([await milliseconds(call) for _ in range(ROUNDS)]):6.2f} ms")


if __name__ == "__main__":
    with socket.create_server(("127.0.0.1", 0)) as listener:
        multiprocessing.Process(target=answer_for_ever, args=(listener,), daemon=True).start()
        asyncio.run(measure(f"http://127.0.0.1:{listener.getsockname()[1]}/v1"))
