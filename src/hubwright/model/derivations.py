"""Parses the SQL expressions under `derive`."""

from typing import TYPE_CHECKING

from hubwright.model.entities import Derivation

if TYPE_CHECKING:
    from sqlglot.expressions import Column


def parse_derivation(name: str, text: str) -> Derivation:
    # Most models derive nothing, and need not wait for the parser to be imported.
    import sqlglot
    from sqlglot import expressions

    try:
        statements = sqlglot.parse(f"SELECT {text}", read="duckdb")
    except (sqlglot.errors.SqlglotError, RecursionError) as error:
        raise ValueError(f"`{text}` is no SQL expression; a constant text needs quotes of its own: \"'EU'\"") from error
    select = statements[0]
    clauses = [clause for clause, value in select.args.items() if value] if select else []
    if len(statements) > 1 or select is None or clauses != ["expressions"] or len(select.expressions) != 1:
        raise ValueError("expected one SQL expression")
    expression = select.expressions[0]
    if expression.find(expressions.Query, expressions.Window, expressions.AggFunc, expressions.Star, expressions.Alias):
        raise ValueError("a derived column is computed from its own row alone: no query, window, aggregate or alias")
    inputs = map(input_name, expression.find_all(expressions.Column))
    return Derivation(name, expression, tuple(dict.fromkeys(inputs)))


def input_name(column: "Column") -> str:
    """A dotted name is a member of nested JSON, not a table's column."""
    return ".".join(part.name for part in column.parts)
