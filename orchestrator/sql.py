"""Plain SQL, for the few statements on every job's path.

Building a query through the ORM costs about 1.3 ms, several times what PostgreSQL takes to run
it, and a job makes dozens of them.
"""

from typing import Any

from django.db import connection


def rows(statement: str, **values: Any) -> list[tuple[Any, ...]]:
    with connection.cursor() as cursor:
        cursor.execute(statement, values)
        return cursor.fetchall() if cursor.description else []
