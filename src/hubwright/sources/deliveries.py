"""Sorts the files under a path or URL into deliveries, and each delivery's files by source."""

import os
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime
from pathlib import Path
from urllib.parse import unquote

from hubwright.errors import DeliveryError
from hubwright.model.entities import Source
from hubwright.phrases import listed
from hubwright.sources.files import FORMATS, DeliveredFile
from hubwright.sources.matching import Matcher, last_time
from hubwright.sources.messages import Messages
from hubwright.sources.times import time_in
from hubwright.sources.trees import tree_at


@dataclass(frozen=True)
class Frame:
    data: object


@dataclass(frozen=True)
class SourceTable:
    """Stands for the table that the source names."""


Parcel = list[DeliveredFile] | Frame | SourceTable | Messages


@dataclass
class Delivery:
    label: str
    as_of: datetime | None
    """None for an undated delivery, which is always new and takes the time of its loading."""
    parcels: dict[str, Parcel] = field(default_factory=dict)
    folder: str = ""
    """Where its files lie, also when the label names one of them."""


def find_deliveries(
    root: str | os.PathLike[str],
    sources: Sequence[Source],
    wanted: Sequence[str],
    as_of: datetime | None,
    *,
    by_modified: bool,
    is_named: bool,
) -> tuple[list[Delivery], list[str]]:
    """The deliveries for the `wanted` sources, and the files that no source at all reads."""
    tree = tree_at(root)
    matcher = Matcher([source for source in sources if not source.settings.table])
    named_as = (tree.name,) if tree.is_file or matcher.by_name(tree.name) else ()
    outer_time = time_in(tree.parent_name) if named_as else time_in(tree.name) or time_in(tree.real_name)

    groups: dict[tuple[datetime | None, str], dict[str, list[DeliveredFile]]] = defaultdict(lambda: defaultdict(list))
    unread = []
    for below, file in tree.files():
        parts = (*named_as, *below)
        readers = matcher.readers(parts, is_dated=bool(outer_time or as_of))
        if not readers and tree.is_file and is_named and len(wanted) == 1:
            readers = {wanted[0]: last_time(parts)}
        if not readers:
            unread.append(file.label)
        for name, (moment, depth) in readers.items():
            if name in wanted:
                label = tree.label(parts[len(named_as) : depth])
                groups[moment or outer_time, label][name].append(replace(file, partitions=_partitions(parts)))
    if not groups:
        raise DeliveryError(_nothing_matches(tree.label(), wanted, unread))

    deliveries = [
        Delivery(label, moment, dict(files), tree.parent_label if tree.is_file else label)
        for (moment, label), files in groups.items()
    ]
    if as_of and len(deliveries) > 1:
        raise DeliveryError(
            f"{tree.label()} holds {len(deliveries)} deliveries with times of their own; as_of is for one"
        )
    for delivery, files in zip(deliveries, groups.values(), strict=True):
        newest = max(file.modified() for each in files.values() for file in each) if by_modified else None
        delivery.as_of = as_of or newest or delivery.as_of
    return deliveries, unread


def merged(deliveries: Sequence[Delivery], *, is_one: bool) -> list[Delivery]:
    """Oldest first. Files of one folder and time are one delivery, also when they were named one by one."""
    groups: dict[tuple[datetime, Path], Delivery] = {}
    for delivery in deliveries:
        folder = Path() if is_one else Path(delivery.folder)
        first = groups.setdefault((delivery.as_of or datetime.max, folder), delivery)
        for name, files in delivery.parcels.items() if first is not delivery else ():
            known = first.parcels.setdefault(name, [])
            if isinstance(known, list) and isinstance(files, list):
                known += files
    for delivery in groups.values():
        for files in delivery.parcels.values():
            if isinstance(files, list):
                files[:] = dict.fromkeys(files)
    return [groups[key] for key in sorted(groups)]


def _partitions(parts: Sequence[str]) -> tuple[tuple[str, str], ...]:
    pairs = (part.partition("=") for part in parts[:-1])
    return tuple((unquote(name), unquote(value)) for name, sign, value in pairs if name and sign)


def _nothing_matches(root: str, wanted: Sequence[str], unread: Sequence[str]) -> str:
    below = [path.removeprefix(root).lstrip("/\\") or Path(path).name for path in unread]
    found = f"found {listed(below, most=5)}" if unread else "found none for them"
    nesting = ". A folder in between must be named with an ISO date, such as 2026-01-31"
    return (
        f"{root}: no file matches any source ({listed(wanted, most=5)}); {found}. A source reads NAME.EXT, NAME_DATE.EXT "
        f"or a folder NAME/, where EXT is one of {', '.join(FORMATS)}, unless it sets `files`"
    ) + nesting * any(Path(path).parent.name for path in below)
