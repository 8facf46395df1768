"""The errors that Hubwright raises for a cause that the user can mend."""

import difflib
import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass


class HubwrightError(Exception):
    """The work was refused or failed; the vault holds nothing of the part that failed."""


@dataclass(frozen=True, order=True)
class Problem:
    """One mistake in a model."""

    file: str
    line: int
    message: str

    def __str__(self) -> str:
        return f"{self.file}:{self.line}: {self.message}"


class ModelError(HubwrightError):
    """The model is wrong, or does not fit the stored vault. `problems` lists every mistake."""

    def __init__(self, problems: Iterable[Problem]) -> None:
        self.problems = sorted(set(problems))
        super().__init__(self.problems)

    def __str__(self) -> str:
        return "\n".join(map(str, self.problems))


class DeliveryError(HubwrightError):
    """A delivery was refused whole."""


class EngineError(HubwrightError):
    """The database could not be reached, or rejected a statement."""


class VaultBusyError(EngineError):
    """Another process held the vault for longer than the wait."""


class ConnectionLostError(EngineError):
    """The server could not be reached, or went away."""


@contextmanager
def needs_extra(extra: str, feature: str) -> Iterator[None]:
    try:
        yield
    except ImportError as error:
        raise HubwrightError(
            f'{feature} needs an extra: in a clone of Hubwright, pip install ".[{extra}]" ({error})'
        ) from error


def check_text(text: str, what: str) -> None:
    """Python passes on the bytes of an argument that it cannot decode, and no database driver takes them."""
    try:
        text.encode()
    except UnicodeError:
        raise HubwrightError(f"{what} is not UTF-8 text") from None


def without_secrets(text: str) -> str:
    """For text that may echo an address."""
    text = re.sub(r"(://[^\s:/@]*:)\S*@", r"\1***@", text)
    return re.sub(r"(?i)\b(password|sig|signature|token)=[^\s&]+", r"\1=***", text)


def closest(name: str, choices: Iterable[str], cutoff: float = 0.6) -> str | None:
    by_lower_case = {choice.lower(): choice for choice in choices}
    matches = difflib.get_close_matches(name.lower(), by_lower_case, n=1, cutoff=cutoff)
    return by_lower_case[matches[0]] if matches else None


def suggest(name: str, choices: Iterable[str]) -> str:
    """The tail of a message about an unknown name: the likeliest meaning, else what there is."""
    known = list(dict.fromkeys(choices))
    if match := closest(name, known):
        return f"; did you mean `{match}`?"
    return f"; choose from {listed(known)}" if known else ""


def listed(names: Iterable[str], most: int = 12) -> str:
    quoted = [f"`{name}`" for name in names]
    rest = f" and {len(quoted) - most} more" if len(quoted) > most else ""
    return ", ".join(quoted[:most]) + rest
