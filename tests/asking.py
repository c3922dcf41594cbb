"""Asking an endpoint for replies, as a search's workers do, with no search around it."""

import asyncio
from dataclasses import dataclass, field

from funsearch.llm.endpoint import Endpoint
from funsearch.llm.protocol import Query
from funsearch.llm.remote import RemoteModel


@dataclass
class Result:
    replies: list = field(default_factory=list)
    notices: list = field(default_factory=list)
    arrivals: list = field(default_factory=list)  # the tokens in each part, as a display is told them

    @property
    def contents(self):
        return [reply.content for reply in self.replies]


def ask(url, samples=1, together=1, tolerated=(), **settings):
    """Each sample has its number as its seed. A `tolerated` exception takes the place of its reply."""
    result, seeds = Result(), iter(range(samples))

    async def work(model):
        for seed in seeds:
            try:
                result.replies.append(await model.complete(Query("a prompt", seed)))
            except tolerated as failure:
                result.replies.append(failure)

    async def run():
        endpoint = Endpoint(url, **settings)
        async with RemoteModel(endpoint, result.notices.append, result.arrivals.append) as model:
            await asyncio.gather(*(work(model) for _ in range(together)))

    asyncio.run(run())
    return result
