"""Column types, and which of them hold every value of another."""

import re
from dataclasses import dataclass

from hubwright.phrases import suggest

MAX_PRECISION = 38
PLAIN_KINDS = ("text", "integer", "bigint", "double", "boolean", "date", "timestamp", "binary")


@dataclass(frozen=True)
class ColumnType:
    kind: str
    precision: int = 0
    scale: int = 0

    def __str__(self) -> str:
        return f"decimal({self.precision},{self.scale})" if self.kind == "decimal" else self.kind

    @property
    def is_number(self) -> bool:
        return self.kind in ("integer", "bigint", "decimal", "double")

    @property
    def is_time(self) -> bool:
        return self.kind in ("date", "timestamp")

    @property
    def whole_digits(self) -> int:
        return {"integer": 10, "bigint": 19}.get(self.kind, self.precision - self.scale)

    def holds(self, other: "ColumnType") -> bool:
        """Whether every value of `other` fits, and keeps its hashdiff."""
        match self.kind, other.kind:
            case "decimal", "integer" | "bigint" | "decimal":
                return self.whole_digits >= other.whole_digits and self.scale >= other.scale
            case "integer" | "bigint", "decimal":
                return other.scale == 0 and other.precision < self.whole_digits
            case ("bigint" | "double", "integer") | ("timestamp", "date") | ("text", "integer" | "bigint"):
                return True
        return self == other


TEXT, INTEGER, BIGINT, DOUBLE, BOOLEAN, DATE, TIMESTAMP, BINARY = map(ColumnType, PLAIN_KINDS)
# Not for models: the 16 bytes of an MD5 digest.
UUID = ColumnType("uuid")


def decimal(precision: int, scale: int) -> ColumnType:
    return ColumnType("decimal", precision, scale)


def parse_type(text: str) -> ColumnType:
    spelling = re.sub(r"\s", "", text.lower())
    if spelling in PLAIN_KINDS:
        return ColumnType(spelling)
    if match := re.fullmatch(r"decimal\(([0-9]{1,3})(?:,([0-9]{1,3}))?\)", spelling):
        precision, scale = int(match[1]), int(match[2] or 0)
        if not (1 <= precision <= MAX_PRECISION and scale <= precision):
            raise ValueError(f"`{text}` needs 1 to {MAX_PRECISION} digits, and no more decimal places than digits")
        return decimal(precision, scale)
    if spelling.startswith("decimal"):
        raise ValueError(f'`{text}` is incomplete; write it in quotes, with its digits: "decimal(12,2)"')
    raise ValueError(f"no type `{text}`{suggest(text, [*PLAIN_KINDS, 'decimal(p,s)'])}")


def common_type(first: ColumnType, second: ColumnType) -> ColumnType | None:
    """The narrowest type of the same family that holds both, if there is one."""
    if first.is_number != second.is_number:
        return None
    if first.holds(second):
        return first
    if second.holds(first):
        return second
    if first.is_number and DOUBLE not in (first, second):
        scale = max(first.scale, second.scale)
        precision = max(first.whole_digits, second.whole_digits) + scale
        return decimal(precision, scale) if precision <= MAX_PRECISION else None
    return None
