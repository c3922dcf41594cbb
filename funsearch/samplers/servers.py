"""A released import path for `funsearch.llm.servers`."""

from funsearch.llm.servers import Served, serving

__all__ = ["Served", "serving"]
