"""Audits a vault."""

from collections.abc import Iterator
from dataclasses import asdict, dataclass, field
from datetime import datetime
from typing import Any

from hubwright.load.journal import JOURNAL_TABLES
from hubwright.load.session import Session
from hubwright.patterns.audits import Audit, Audits

_SAMPLES = 5


@dataclass(frozen=True)
class Finding:
    audit: str
    table: str
    message: str
    rows: int
    samples: list[dict[str, Any]]


@dataclass
class CheckReport:
    findings: list[Finding] = field(default_factory=list)
    repaired: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    audits: int = 0
    seconds: float = 0.0

    @property
    def ok(self) -> bool:
        return not self.findings

    def as_dict(self) -> dict[str, Any]:
        return {"ok": self.ok} | asdict(self)


def run_audit(session: Session, audit: Audit, report: CheckReport) -> None:
    session.progress(f"{audit.table}: {audit.name}")
    report.audits += 1
    engine = session.engine
    # In full, since an engine that hopes for an early hit picks a plan that is slow where there is none.
    if rows := engine.row(f"SELECT COUNT(*) FROM ({audit.sql}) AS offending")[0]:
        names = [each.name for each in engine.fields(audit.sql)]
        samples = [
            dict(zip(names, row, strict=True))
            for row in engine.rows(f"SELECT * FROM ({audit.sql}) AS offending LIMIT {_SAMPLES}")
        ]
        report.findings.append(Finding(audit.name, audit.table, audit.message, rows, samples))


def audit_vault(session: Session, report: CheckReport) -> None:
    structure, present = session.structure, session.engine.relations()
    views = [name for entity in session.model.entities for name in structure.layout(entity).views]
    tables = [table.name for table in (*JOURNAL_TABLES, *structure.tables())]
    report.findings += [
        Finding("structure", name, "it is missing", 1, []) for name in (*tables, *views) if name not in present
    ]
    if set(tables) <= present:
        for audit in _audits(session, present):
            run_audit(session, audit, report)


def _audits(session: Session, present: set[str]) -> Iterator[Audit]:
    structure = session.structure
    audits = Audits(structure.scheme, structure.layout)
    for entity in session.model.entities:
        yield from audits.of(entity)
    yield audits.of_errors()
    for source in session.model.sources.values():
        record = structure.catalog.get("image", source.image_table)
        # An image that is gone or empty is never used.
        if (
            record
            and source.image_table in present
            and session.engine.rows(f"SELECT 1 FROM {structure.scheme.quote(source.image_table)} LIMIT 1")
        ):
            for satellite in (each for each in source.satellites if each.table in record["keys"] and not each.static):
                as_of = datetime.fromisoformat(record["as_of"])
                yield audits.of_image(
                    source.image_table, record["keys"][satellite.table], satellite, record["load_id"], as_of
                )
