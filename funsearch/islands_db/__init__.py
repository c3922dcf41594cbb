"""The SQLite database: schema and migrations, locks, writing, and queries."""

from funsearch.islands_db.database import DEFAULT_PATH, Database, Row
from funsearch.islands_db.locks import InUse

__all__ = ["DEFAULT_PATH", "Database", "InUse", "Row"]
