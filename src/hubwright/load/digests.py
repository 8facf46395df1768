"""The digests by which the vault knows content and definitions again."""

import hashlib
from collections.abc import Sequence

from hubwright.model.entities import Source
from hubwright.model.names import fold
from hubwright.sources.files import DeliveredFile
from hubwright.sources.needs import Needs


def digest(text: str) -> str:
    return hashlib.sha256(text.encode(errors="replace")).hexdigest()[:32]


def files_digest(files: Sequence[DeliveredFile], source: Source) -> str:
    """A folder such as `country=NO/` is content where the source reads it. Others depend on the path that was named."""
    named = Needs(source).named

    def content(file: DeliveredFile) -> str:
        values = sorted((fold(name), value) for name, value in file.partitions if fold(name) in named)
        return file.digest() + (repr(values) if values else "")

    return digest(" ".join(sorted(map(content, files))))
