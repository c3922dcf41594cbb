"""A released import path for `funsearch.learners.contract`."""

from funsearch.learners.contract import Job, Learner, Progress, Trained, pack, require_memory, setting, unpack

__all__ = ["Job", "Learner", "Progress", "Trained", "pack", "require_memory", "setting", "unpack"]
