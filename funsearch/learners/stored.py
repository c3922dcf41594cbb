"""Trained policies, read back from the database."""

from funsearch.core import Policy
from funsearch.islands_db import Database, trainings
from funsearch.learners.contract import Trained
from funsearch.learners.methods import load


def stored_policy(database: Database, name: str) -> Trained:
    """All that is known of the trained policy with an id such as `t12`.

    Raises:
        FunsearchError: there is no such policy. It is `Unavailable` if its method's code is lacking.
    """
    row = trainings.policy(database, name)
    return load(row["training"]["method"], row["data"])


def load_policy(database: Database, name: str) -> Policy:
    """As `stored_policy`, for the policy alone."""
    return stored_policy(database, name).policy
