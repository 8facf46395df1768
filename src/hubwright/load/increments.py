"""Narrows a table to the rows that have not been read."""

import json
from dataclasses import replace

from hubwright.errors import DeliveryError
from hubwright.load.journal import Entry
from hubwright.model.entities import Source
from hubwright.model.names import fold
from hubwright.model.types import TIMESTAMP
from hubwright.sources.content import Content
from hubwright.sources.times import before
from hubwright.sql.conversion import convert


def new_rows(content: Content, source: Source, last: Entry | None) -> tuple[Content, str] | None:
    """The new rows and the mark to store with them, or None if there are none. Without `last`, all are new."""
    settings = source.settings.incremental
    assert settings
    engine, dialect = content.engine, content.engine.dialect
    name = fold(settings.column)
    field = content.fields[name]
    column_type = source.types.get(name) or field.natural_type or field.type
    if not (column_type.is_time or (column_type.is_number and not settings.lookback)):
        needs = "a time" if settings.lookback else "a time or a number"
        raise DeliveryError(
            f"{content.label}: the incremental column `{field.name}` must be {needs}, not {column_type}"
        )
    value = convert(dialect, field.sql, field.type, column_type, "UTC").value
    rows = f"FROM {content.relation} AS content"

    def count(where: str) -> int:
        return int(engine.row(f"SELECT COUNT(*) {rows} WHERE {where}")[0])

    def at(text: str) -> str:
        return dialect.cast(dialect.literal(text), column_type)

    mark = json.loads(last.mark) if last and last.mark else {}
    where = "1 = 1"
    if mark.get("column") == name and mark["highest"] is not None:
        if settings.lookback:
            (reached,) = engine.row(f"SELECT {dialect.cast(at(mark['highest']), TIMESTAMP)}")
            where = f"{value} >= {dialect.literal(before(reached, settings.lookback))}"
        else:
            # Rows can still arrive with the very value of the mark; then that value is read again.
            has_grown = count(f"{value} = {at(mark['highest'])}") > mark["rows_at_highest"]
            where = f"{value} {'>=' if has_grown else '>'} {at(mark['highest'])}"
        # A row without a value can never be told to be old.
        where = f"({where} OR {value} IS NULL)"
    newest = f"SELECT MAX({value}) AS highest, COUNT(*) AS found {rows} WHERE {where}"
    highest, found = engine.row(f"SELECT {dialect.text_of('highest', column_type)}, found FROM ({newest}) AS newest")
    if not found:
        return None
    if highest is not None or not mark:
        mark = {"column": name, "highest": highest, "rows_at_highest": highest and count(f"{value} = {at(highest)}")}
    return replace(content, relation=f"(SELECT * {rows} WHERE {where})"), json.dumps(mark)
