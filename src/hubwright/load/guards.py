"""The checks that refuse a delivery which is probably not what was meant."""

from hubwright.errors import DeliveryError
from hubwright.load.journal import Entry
from hubwright.model.entities import Source
from hubwright.phrases import counted

# With fewer rows than this, a share says little.
FEWEST_ROWS = 20


def check_snapshot_size(label: str, rows: int, before: Entry | None) -> None:
    remedy = "which would delete the rest. If that is right, load it with --allow-shrink (allow_shrink=True)"
    if rows == 0:
        raise DeliveryError(f"{label}: this snapshot has no rows, {remedy.replace('the rest', 'every key')}")
    if before and before.rows_read >= FEWEST_ROWS and rows * 2 < before.rows_read:
        shrinkage = f"{counted(rows, 'row')}, under half of the {before.rows_read:,} as of {before.as_of}"
        raise DeliveryError(f"{label}: this snapshot has {shrinkage}, {remedy}")


def broken_rule(source: Source, rows: int, rejected: int, *, strict: bool) -> str | None:
    """Why so many rejected rows are too many, if they are."""
    limit = source.settings.max_rejected
    if strict and rejected:
        return "and a strict load allows none"
    if rows >= FEWEST_ROWS and rejected / rows > limit:
        return f"more than the {limit * 100:g}% that `max_rejected` allows"
    return None
