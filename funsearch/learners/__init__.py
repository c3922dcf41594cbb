"""The contract that every trained method meets, the methods that are known by name, and what they stored."""

from funsearch.learners.contract import Job, Learner, Progress, Trained, pack, setting, unpack

__all__ = ["Job", "Learner", "Progress", "Trained", "pack", "setting", "unpack"]
