"""Turns what a caller asks to load into deliveries."""

import os
from collections.abc import Mapping, Sequence
from datetime import date, datetime, timedelta

from hubwright.errors import DeliveryError
from hubwright.model.entities import Model
from hubwright.sources.deliveries import Delivery, Frame, SourceTable, find_deliveries, merged
from hubwright.sources.times import MODIFIED, now, parse_time

Location = str | os.PathLike[str]
Given = Location | Sequence[Location] | Mapping[str, object] | None


def select_deliveries(
    model: Model,
    given: Given,
    as_of: datetime | date | str | None,
    names: Sequence[str] | None,
    notes: list[str],
) -> list[Delivery]:
    """Files that no source reads, and dates in the future, are added to `notes`."""
    every = {name: source for name, source in model.sources.items() if not source.settings.rule}
    wanted = [model.source(name).name for name in names] if names else list(every)
    asked = [*wanted, *(given if isinstance(given, Mapping) else ())]
    if derived := [name for name in asked if name in model.sources and name not in every]:
        raise DeliveryError(f"the source `{derived[0]}` is fed by a rule; `hubwright build` loads it")
    by_modified = isinstance(as_of, str) and as_of == MODIFIED
    moment = None if as_of is None or by_modified else parse_time(as_of)
    if by_modified and (not given or isinstance(given, Mapping)):
        raise DeliveryError("as_of `modified` is for files")
    if isinstance(given, Mapping):
        frames = {model.source(name).name: Frame(frame) for name, frame in given.items()}
        if not frames.keys() & wanted:
            raise DeliveryError("no frame matches any source")
        return [Delivery("frames", moment, {name: frame for name, frame in frames.items() if name in wanted})]
    if not isinstance(given, str | os.PathLike | list | tuple | None) or any(
        not isinstance(each, str | os.PathLike) for each in (given if isinstance(given, list | tuple) else ())
    ):
        raise DeliveryError("a delivery is a path, a list of paths, or frames by source name: {'orders': frame}")

    paths = [given] if isinstance(given, str | os.PathLike) else list(given or ())
    tables = [name for name in wanted if every[name].settings.table and (names or not paths)]
    if not paths and len(tables) < (len(wanted) if names else 1):
        raise DeliveryError("name the file or folder to load; only `table` sources are loaded without one")
    deliveries = []
    for path in paths:
        found, unread = find_deliveries(
            path, list(every.values()), wanted, moment, by_modified=by_modified, is_named=bool(names)
        )
        deliveries += found
        notes += [f"{file}: no source reads this file" for file in unread]
    deliveries = merged(deliveries, is_one=moment is not None)
    notes += [
        f"{each.label}: dated {each.as_of}, in the future; later loads with true dates will count as older"
        for each in deliveries
        if each.as_of and each.as_of > now() + timedelta(days=1)
    ]
    return deliveries + ([Delivery("tables", moment, dict.fromkeys(tables, SourceTable()))] if tables else [])
