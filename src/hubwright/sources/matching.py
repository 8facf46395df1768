"""Tells from a file's path which sources read it, and which time it belongs to."""

import fnmatch
from collections.abc import Sequence
from datetime import datetime

from hubwright.model.entities import Source
from hubwright.model.names import fold
from hubwright.sources.files import split_extension
from hubwright.sources.times import time_in, without_time

Found = tuple[datetime | None, int]
"""The time in a path, and how many of its parts name the delivery's folder."""


class Matcher:
    def __init__(self, sources: Sequence[Source]) -> None:
        self._by_name = {fold(source.name): source.name for source in sources if not source.settings.files}
        self._patterns = [(source.name, fold(each).split("/")) for source in sources for each in source.settings.files]

    def by_name(self, name: str) -> str | None:
        """The source for `NAME` or `NAME_DATE`."""
        return self._by_name.get(fold(name)) or self._by_name.get(fold(without_time(name)))

    def readers(self, parts: tuple[str, ...], *, is_dated: bool) -> dict[str, Found]:
        stem, file_format, _ = split_extension(parts[-1])
        dated = [index for index, part in enumerate(parts[:-1]) if time_in(part)]
        # A delivery starts at the top, or inside any dated folder.
        starts = [0, *(index + 1 for index in dated)]
        found: dict[str, Found] = {}
        for start in starts if file_format else ():
            name = self.by_name(parts[start] if start < len(parts) - 1 else stem)
            if name:
                # Inside a dated delivery, the files of a source's folder are its parts, whatever their names say.
                own_time = last_time(parts[: start + 1], has_file=start == len(parts) - 1)
                found = {name: own_time if is_dated or own_time[0] else last_time(parts)}
                break
        undated = [part for index, part in enumerate(parts) if index not in dated]
        for name, pattern in self._patterns:
            if any(_fits(list(map(fold, path)), pattern) for path in (undated, *(parts[start:] for start in starts))):
                found[name] = last_time(parts)
        return found


def last_time(parts: Sequence[str], *, has_file: bool = True) -> Found:
    folders = parts[:-1] if has_file else parts
    depth = max((index + 1 for index, part in enumerate(folders) if time_in(part)), default=0)
    moment = next(filter(None, map(time_in, reversed(parts))), None)
    # A dated folder of one source, `orders_2026-01-01/`, belongs with its neighbours of the same date.
    return moment, depth - 1 if not has_file and depth == len(parts) else depth


def _fits(parts: list[str], pattern: list[str]) -> bool:
    if not pattern or pattern == [""]:
        return bool(pattern) == bool(parts)
    if pattern[0] == "**":
        return any(_fits(parts[skipped:], pattern[1:]) for skipped in range(len(parts) + 1))
    return bool(parts) and fnmatch.fnmatchcase(parts[0], pattern[0]) and _fits(parts[1:], pattern[1:])
