"""The SQLite database: schema and migrations, the one writer, and queries."""

from funsearch.islands_db.database import DEFAULT_PATH, Database, Row

__all__ = ["DEFAULT_PATH", "Database", "Row"]
