"""Plain SQL, for the few statements on every job's path.

Building a query through the ORM costs one to four milliseconds, several times what PostgreSQL
takes to run it, and a job makes dozens of them.
"""

import json
from functools import cache
from typing import Any, TypeVar

import psycopg
from django.db import DEFAULT_DB_ALIAS, connection
from django.db.models import JSONField, Model

Row = TypeVar("Row", bound=Model)


def rows(statement: str, **values: Any) -> list[tuple[Any, ...]]:
    with connection.cursor() as cursor:
        # Django's own cursor writes the values into the text, so PostgreSQL plans it every time.
        cursor.cursor = psycopg.Cursor(connection.connection)
        cursor.execute(statement, values)
        return cursor.fetchall() if cursor.description else []


def load(model: type[Row], where: str, *, deferring: str = "", **values: Any) -> list[Row]:
    """`where` is all that follows WHERE. `deferring` names a field to leave unread until used."""
    select, names, json_columns = _columns(model, deferring)
    found = []
    for row in map(list, rows(f"{select} WHERE {where}", **values)):
        for index in json_columns:
            row[index] = row[index] and json.loads(row[index])
        found.append(model.from_db(DEFAULT_DB_ALIAS, names, row))
    return found


def get(model: type[Row], pk: int | None) -> Row:
    [found] = load(model, "id = %(pk)s", pk=pk)
    return found


@cache
def _columns(model: type[Model], deferring: str) -> tuple[str, list[str], list[int]]:
    fields = [each for each in model._meta.concrete_fields if each.name != deferring]
    columns = ", ".join(f'"{each.column}"' for each in fields)
    return (
        f"SELECT {columns} FROM {model._meta.db_table}",
        [each.attname for each in fields],
        [index for index, each in enumerate(fields) if isinstance(each, JSONField)],
    )
