"""Spreading work over an existing Ray cluster (docs/cluster.md). Only `Cluster` imports Ray, and late."""

from funsearch.cluster.pool import Cluster, Lease, count_cpus
from funsearch.cluster.sandbox import open_sandbox

__all__ = ["Cluster", "Lease", "count_cpus", "open_sandbox"]
