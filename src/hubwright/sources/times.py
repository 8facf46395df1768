"""A delivery's time: given by the caller, or found in the name of a folder or file."""

import re
from contextlib import suppress
from datetime import UTC, date, datetime, timedelta

from hubwright.errors import DeliveryError

MODIFIED = "modified"
_IN_NAME = re.compile(
    r"""(?<![0-9])(?:(?P<dashed>[12][0-9]{3}-[0-9]{2}-[0-9]{2})|(?<![a-f0-9]{8})(?P<compact>(?:19|20)[0-9]{6}))
    (?:(?:[T_ -]|(?<=[0-9]{8}))(?P<hour>[0-9]{2})(?P<mark>[-:._]?)(?P<minute>[0-9]{2})
        (?:(?P=mark)(?P<second>[0-9]{2})(?P<fraction>\.[0-9]{1,6})?)?(?P<zone>Z|\+[0-9]{2}:?[0-9]{2}|-[0-9]{2}:?00)?
      |T(?P<whole_hour>[0-9]{2})Z?)?(?![0-9])(?(compact)(?![a-f][0-9a-f]))""",
    re.VERBOSE,
)


def now() -> datetime:
    return in_utc(datetime.now(UTC))


def in_utc(moment: datetime) -> datetime:
    naive = moment.astimezone(UTC) if moment.tzinfo else moment
    # A plain datetime, also from a subclass that holds nanoseconds.
    return datetime.combine(naive.date(), naive.time())


def before(moment: datetime, span: timedelta | None) -> datetime:
    """Without a span, or with one longer than the calendar, the earliest time that there is."""
    return moment - span if span is not None and span < moment - datetime.min else datetime.min


def parse_time(given: datetime | date | str, what: str = "as_of") -> datetime:
    with suppress(ValueError, OverflowError):
        if isinstance(given, str):
            return in_utc(datetime.fromisoformat(given.strip()))
        if isinstance(given, datetime):
            return in_utc(given)
        if isinstance(given, date):
            return datetime(given.year, given.month, given.day)
    raise DeliveryError(f"{what} `{given}` is no ISO date or time, such as 2026-01-31 or 2026-01-31T18:00+01:00")


def split_time(name: str) -> tuple[datetime, str, str] | None:
    """The last time in a name, with the text before and after it."""
    for match in reversed(list(_IN_NAME.finditer(name))):
        day = match["dashed"] or match["compact"]
        clock = f"{match['hour'] or match['whole_hour'] or '00'}:{match['minute'] or '00'}:{match['second'] or '00'}"
        with suppress(ValueError):
            moment = f"{date.fromisoformat(day)}T{clock}{match['fraction'] or ''}{match['zone'] or ''}"
            return in_utc(datetime.fromisoformat(moment)), name[: match.start()], name[match.end() :]
        # The digits after the day are a number of some other kind.
        with suppress(ValueError):
            return datetime.fromisoformat(day), name[: match.start()], name[match.start() + len(day) :]
    return None


def time_in(name: str) -> datetime | None:
    found = split_time(name)
    return found[0] if found else None


def without_time(name: str) -> str:
    """`orders` for `orders_2026-01-01`. A time that does not end the name stays."""
    found = split_time(name)
    return re.sub(r"[-_. ]$", "", found[1]) if found and not found[2] else name
