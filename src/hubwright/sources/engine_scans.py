"""Has a distributed engine read files itself, so that their rows never pass through this process."""

from collections.abc import Sequence
from dataclasses import replace

from hubwright.engines.engine import Engine, Scan
from hubwright.model.names import fold
from hubwright.sources.content import BrokenLine, Part
from hubwright.sources.csv_header import find_header
from hubwright.sources.files import DeliveredFile
from hubwright.sources.needs import Needs

# Up to here, text goes through the common reader, which takes every form that people save.
_SMALL_BYTES = 2**24


def as_part(scan: Scan, label: str, file_number: int) -> Part:
    broken = [BrokenLine(file_number, None, text, "the line cannot be split into its fields") for text in scan.broken]
    return Part(label, scan.rows, str(file_number), scan.line_number, scan.fields, broken)


def scanned_parts(engine: Engine, files: Sequence[DeliveredFile], needs: Needs) -> list[Part] | None:
    """None where the common reader must take them."""
    if not engine.scans_files or any(file.label != str(file.path) for file in files):
        return None
    settings, sizes = needs.source.settings, [file.path.stat().st_size for file in files if file.format != "parquet"]
    is_plain = settings.format == "json" and settings.csv.model_fields_set <= {"delimiter"}
    if sizes and (sum(sizes) < _SMALL_BYTES or not is_plain or settings.rows or settings.epoch):
        return None
    parts = []
    for number, file in enumerate(files, start=1):
        scan = _scan(engine, file, needs)
        if scan is None:
            return None
        parts.append(as_part(scan, file.label, number))
    return parts


def _scan(engine: Engine, file: DeliveredFile, needs: Needs) -> Scan | None:
    path = str(file.path.absolute())
    if file.format == "parquet":
        return engine.scan_file(path, "parquet")
    with file.reading():
        if file.path.suffix.lower() not in (".csv", ".tsv", ".jsonl", ".ndjson") or file.encoding() != "utf-8":
            return None
        if file.format == "json":
            return None if any("." in name for name in needs.named) else engine.scan_file(path, "json")
        header = find_header(file, "utf-8", needs)
    # Semicolons go with decimal commas.
    if header.lines > 1 or header.is_spaced or header.width != len(header.names) or header.delimiter == ";":
        return None
    scan = engine.scan_file(path, "csv", header.delimiter, header.width)
    named = [replace(field, name=name) for field, name in zip(scan.fields, header.names, strict=True) if fold(name)]
    return replace(scan, fields=named)
