"""Runs a build: marts, rules and the sources that rules feed, in order and in one transaction."""

from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass, field
from typing import Any

from hubwright.engines.engine import Engine
from hubwright.errors import ModelError
from hubwright.load.journal import DELIVERIES
from hubwright.load.loader import apply_model, load_delivery
from hubwright.load.report import LoadReport
from hubwright.load.session import LoadOptions, Session
from hubwright.marts.builder import Built, MartBuilder, drop_statement
from hubwright.marts.ordering import build_order
from hubwright.model.entities import Model, Source
from hubwright.model.marts import Bridge, calendar_table
from hubwright.sources.deliveries import Delivery, SourceTable
from hubwright.sources.fetching import Fetched


@dataclass
class BuildReport:
    built: list[Built] = field(default_factory=list)
    rejected: int = 0
    """Rows of rules that their derived sources rejected."""
    seconds: float = 0.0

    def as_dict(self) -> dict[str, Any]:
        return asdict(self)


def build(
    model: Model, engine: Engine, names: Sequence[str], *, full: bool, progress: Callable[[str], None] | None
) -> BuildReport:
    order = build_order(model, names)
    for node in order if not engine.dialect.has_recursion else ():
        if isinstance(node, Bridge) and node.is_hierarchy:
            raise ModelError(
                [node.place.problem(f"a `hierarchy` needs recursive queries, which {engine.dialect.name} lacks")]
            )
    with engine.lock(), engine.transaction():
        # A rule's result is what it is, however much smaller than the last.
        session = Session(model, engine, LoadOptions(allow_shrink=True, progress=progress), LoadReport())
        session.structure.require()
        engine.ensure_indexes([*apply_model(session, only_stored=True), *apply_model(session, only_stored=False)])
        report = BuildReport([] if names else drop_marts(session, keep={mart.table for mart in model.marts}))
        for node in order:
            session.progress(node.name)
            report.built.append(
                _derive(session, node) if isinstance(node, Source) else MartBuilder(session, node).build(full=full)
            )
        session.progress("committing")
        session.structure.catalog.save()
    report.rejected = session.report.rejected
    return report


def rebuild_stored_marts(session: Session) -> None:
    """Those that a build has made before. No rule's result is loaded."""
    drop_marts(session, keep={mart.table for mart in session.model.marts})
    stored = session.structure.catalog.names("mart")
    for node in build_order(session.model, stored) if stored else ():
        if not isinstance(node, Source):
            session.progress(node.name)
            MartBuilder(session, node).build(full=True)


def _derive(session: Session, source: Source) -> Built:
    """A rule speaks as of the latest delivery, so a second build of the same vault adds nothing."""
    (as_of,) = session.engine.row(f"SELECT MAX(as_of) FROM {DELIVERIES.name} WHERE unloaded_at IS NULL")
    before = len(session.report.entities)
    delivery = Delivery(f"the rule {source.settings.rule}", as_of, {source.name: SourceTable()})
    load_delivery(session, Fetched(delivery, {}), is_first=False)
    counts = session.report.entities[before:]
    written, removed = sum(each.rows_inserted for each in counts), sum(each.rows_deleted for each in counts)
    return Built(source.name, "source", "loaded" if counts else "unchanged", written, removed)


def drop_marts(session: Session, keep: set[str]) -> list[Built]:
    """What the model no longer has would go stale, and could hold on to erased values."""
    engine, catalog, quote = session.engine, session.structure.catalog, session.engine.dialect.quote
    dropped = []
    for name in (name for name in catalog.names("mart") if name not in keep):
        record = catalog.get("mart", name)
        with engine.views_lifted([name], catalog.names("mart")):
            engine.execute(drop_statement(quote(name), record))
        engine.execute(f"DROP TABLE IF EXISTS {quote(calendar_table(name))}")
        catalog.remove("mart", name)
        dropped.append(Built(name, "mart", "dropped"))
    return dropped
