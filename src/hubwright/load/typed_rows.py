"""Brings a content's columns to the types that the vault stores, on the engine that holds the vault."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from hubwright.engines.engine import Engine, Field
from hubwright.errors import DeliveryError
from hubwright.model.entities import Source
from hubwright.model.names import vault_name
from hubwright.model.types import TEXT
from hubwright.patterns.stage import Request, Value
from hubwright.sources.content import Content
from hubwright.sources.typed_columns import read_as
from hubwright.sql.clauses import aliased
from hubwright.sql.conversion import Conversion


@dataclass(frozen=True)
class TypedRows:
    relation: str
    values: Mapping[Request, Value]


def typed_rows(engine: Engine, content: Content, source: Source, requests: Sequence[Request]) -> TypedRows:
    missing = [name for name, _ in requests if name not in content.fields]
    if content.is_stream or source.settings.format == "debezium":
        nothing = {name: Field(name, content.engine.dialect.null(TEXT), TEXT, None) for name in missing}
        content = replace(content, fields=content.fields | nothing)
    elif missing:
        raise DeliveryError(
            f"{content.label}: the column `{missing[0]}` is missing, which `all_except` took in at the first load; "
            "add it to `all_except` or to `optional_columns`"
        )
    readings = {
        (name, wanted): (name, wanted or source.types.get(name) or content.fields[name].type)
        for name, wanted in requests
    }
    relation, conversions = read_as(content, source, list(dict.fromkeys(readings.values())))
    columns = {"file_number": "file_number", "line_number": "line_number"}
    values = {}
    for number, (reading, conversion) in enumerate(conversions.items(), start=1):
        if not engine.dialect.stores_nul and not content.is_table:
            conversion = _without_nul(conversion)
        name = f"value_{number}_{vault_name(reading[0]).encode('ascii', 'ignore').decode()[:32]}"
        delivered = f"delivered_{number}" if conversion.delivered else None
        columns |= {name: conversion.value} | ({delivered: str(conversion.delivered)} if delivered else {})
        values[reading] = Value(content.fields[reading[0]].name, name, conversion.type, delivered, conversion.spelling)
    select = f"SELECT {aliased(columns)} FROM {relation} AS content"
    rows = engine.dialect.fenced(select) if content.is_table else engine.receive("vault_received", select)
    return TypedRows(rows, {request: values[reading] for request, reading in readings.items()})


def _without_nul(conversion: Conversion) -> Conversion:
    value, delivered = conversion.value, conversion.delivered
    if conversion.type == TEXT:
        has_nul = f"CONTAINS({value}, CHR(0))"
        value, delivered = (
            f"CASE WHEN NOT {has_nul} THEN {value} END",
            f"CASE WHEN {has_nul} THEN {value} ELSE {delivered or 'NULL'} END",
        )
    return replace(conversion, value=value, delivered=delivered and f"REPLACE({delivered}, CHR(0), '\\0')")
