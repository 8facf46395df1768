"""Takes one source's parcel from the delivery to its batches, and skips what has been loaded before."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from functools import cache

from hubwright.errors import DeliveryError
from hubwright.load.batch import Batch
from hubwright.load.batch_times import BatchTimes
from hubwright.load.delivered_columns import delivered_columns
from hubwright.load.digests import digest, files_digest
from hubwright.load.increments import new_rows
from hubwright.load.journal import Entry
from hubwright.load.report import Skipped
from hubwright.load.session import Session
from hubwright.load.typed_rows import TypedRows, typed_rows
from hubwright.model.entities import Source
from hubwright.model.names import MESSAGE_TIME, fold
from hubwright.model.settings import Mode
from hubwright.patterns.stage import requests
from hubwright.phrases import listed
from hubwright.sources.content import Content
from hubwright.sources.deliveries import Delivery
from hubwright.sources.messages import Messages
from hubwright.sources.reading import read_parcel
from hubwright.sources.typed_columns import with_derived
from hubwright.sql.tables import Table

_BATCHES = "vault_batches"
Load = tuple[int, datetime]
"""A load's id and date."""


@dataclass
class SourceLoad:
    session: Session
    delivery: Delivery
    source: Source
    earlier: Sequence[Entry]
    """What the source has loaded at the delivery's time."""
    delivery_load: Callable[[], Load]
    """The load that the delivery's sources share, taken when first needed."""

    def __post_init__(self) -> None:
        source, settings = self.source, self.source.settings
        self.mode: Mode = self.session.options.mode or settings.mode
        if self.mode == "cdc" and not settings.operation:
            raise DeliveryError(f"the source `{source.name}` has no `operation`, so it cannot be loaded as cdc")
        # Asked for once for each batch time, of which a table may hold thousands.
        self._model_digest = cache(self._digest_model)
        self.tables: list[Table] = []
        if settings.rule:
            # A rule's result that returns to an earlier one is news, not a repeat.
            self.earlier = self.earlier[-1:]

    def run(self) -> None:
        session, source, parcel = self.session, self.source, self.delivery.parcels[self.source.name]
        file_digest = None
        if isinstance(parcel, list) and not source.settings.batch_time:
            file_digest = files_digest(parcel, source)
            if self._is_loaded(self.earlier, file_digest):
                return self._skip()
        session.progress(f"{source.name}: reading")
        content = read_parcel(session.engine, source, parcel, self._mode_of(self.earlier, file_digest))
        # Over the columns as delivered, so that a change of model does not make it other content.
        delivered = [(field.sql, field.type) for _, field in sorted(content.fields.items()) if field.natural_type]
        row_print = content.engine.dialect.fingerprint(delivered) if delivered else "0"
        content = with_derived(content, source)
        if source.settings.batch_time:
            return self._load_batches(content, row_print)
        return self._load_whole(content, file_digest, row_print)

    def _load_whole(self, content: Content, file_digest: str | None, row_print: str) -> None:
        session, parcel = self.session, self.delivery.parcels[self.source.name]
        mark = parcel.mark if isinstance(parcel, Messages) else None
        if content.is_table and self.source.settings.incremental:
            reads_all = session.options.full or self.mode == "snapshot"
            found = new_rows(content, self.source, None if reads_all else session.journal.last_marked(self.source.name))
            if found is None:
                return self._skip()
            content, mark = found
        rows = f"FROM {content.relation} AS content"
        (count,) = content.engine.row(f"SELECT COUNT(*) {rows}")
        needs_sum = self.delivery.as_of and not file_digest
        # Unless there is something to compare it with, only the journal needs the sum, and it can take its time.
        row_sum = (
            content.engine.row_soon(f"SELECT {content.engine.dialect.total(row_print)} {rows}", count)
            if needs_sum
            else None
        )

        def content_digest() -> str | None:
            return digest(f"{count} {row_sum()[0]}") if row_sum else file_digest

        known_digest = content_digest() if self.earlier else None
        if self._is_loaded(self.earlier, known_digest):
            return self._skip()
        load = self.delivery_load()
        entry = self._entry(content, load, self.delivery.as_of or load[1], count, known_digest, self.earlier)
        entry, counts = self._load(
            content, self._typed(content, entry.load_id, [entry.mode]), entry, is_complete=not content.broken
        )
        return session.journal.record(replace(entry, content_digest=content_digest(), mark=mark), counts)

    def _load_batches(self, content: Content, row_print: str) -> None:
        session = self.session
        batches = BatchTimes(content, self.source, may_be_empty=self.mode != "snapshot" or content.is_table)
        known: dict[datetime, list[Entry]] = defaultdict(list)
        for entry in session.journal.of_source(self.source.name):
            known[entry.as_of].append(entry)
        times = list(batches.sizes)
        if content.is_table and not session.options.full:
            # A table's old batches are taken to be as they were, unless their size says otherwise.
            times = [time for time in times if all(each.rows_read != batches.sizes[time] for each in known[time][-1:])]
        digests = batches.digests(times, row_print)
        new = sorted(time for time in times if not self._is_loaded(known[time], digests[time]))
        if not new:
            return self._skip()

        rows = self._typed(
            batches.only(new), session.last_load_id + 1, [self._mode_of(known[time], digests[time]) for time in new]
        )
        time_column = rows.values[batches.reading].sql
        session.engine.scratch_by(_BATCHES, f"SELECT * FROM {rows.relation} AS typed", time_column)
        for time in new:
            own = replace(content, broken=batches.broken if time == new[-1] else [])
            entry = self._entry(own, session.next_load(), time, batches.sizes[time], digests[time], known[time])
            batch = f"(SELECT * FROM {_BATCHES} WHERE {time_column} = {session.engine.dialect.literal(time)})"
            session.journal.record(
                *self._load(own, replace(rows, relation=batch), entry, is_complete=not batches.broken)
            )
        return None

    def _is_loaded(self, earlier: Sequence[Entry], content_digest: str | None) -> bool:
        mine = (content_digest, self._model_digest(self._mode_of(earlier, content_digest)))
        return content_digest is not None and any((each.content_digest, each.model_digest) == mine for each in earlier)

    def _mode_of(self, earlier: Sequence[Entry], content_digest: str | None) -> Mode:
        """Content that comes again keeps its mode: a delta taken for a snapshot would delete all that it lacks."""
        settings = self.source.settings
        modes = [each.mode for each in earlier if content_digest and each.content_digest == content_digest]
        if self.session.options.mode or settings.rule or not modes or (modes[-1] == "cdc" and not settings.operation):
            return self.mode
        return modes[-1]

    def _digest_model(self, mode: Mode) -> str:
        source, unimportant = self.source, {"files", "table", "max_rejected", "mode"}
        meaning = source.settings.model_dump(exclude=unimportant, exclude_defaults=True, warnings=False)
        return digest(repr((mode, _sorted(meaning), source.entities, source.keeps_keyless_rows)))

    def _skip(self) -> None:
        self.session.report.skipped.append(Skipped(self.source.name, self.delivery.label, self.delivery.as_of))

    def _entry(
        self,
        content: Content,
        load: Load,
        as_of: datetime,
        rows: int,
        content_digest: str | None,
        earlier: Sequence[Entry],
    ) -> Entry:
        first_place = (each.place for each in earlier if content_digest and each.content_digest == content_digest)
        mode = self._mode_of(earlier, content_digest)
        return Entry(
            load_id=load[0],
            source=self.source.name,
            as_of=as_of,
            mode=mode,
            files="\n".join(content.files),
            rows_read=rows + len(content.broken),
            rows_rejected=0,
            load_date=load[1],
            place=next(first_place, load[0]),
            content_digest=content_digest,
            model_digest=self._model_digest(mode),
            mark=None,
        )

    def _typed(self, content: Content, load_id: int, modes: Sequence[Mode]) -> TypedRows:
        structure, source = self.session.structure, self.source
        migrations = structure.migrations(source.entities, load_id, delivered_columns(structure, content, source))
        self.tables += structure.apply(migrations)
        self.session.report.changes += [text for each in migrations if each.before for text in each.descriptions]
        layouts = {entity.table: structure.layout(entity) for entity in source.entities}
        # Each mode reads the columns of the one before it, and more.
        wanted = requests(source, max(modes, key=["snapshot", "delta", "cdc"].index), layouts)
        known = {name for name, _ in wanted} | set(map(fold, source.named_columns)) | {MESSAGE_TIME}
        if unused := [column for column in content.delivered_columns if fold(column) not in known]:
            self.session.report.note(f"{source.name}: nothing uses the column {listed(unused)}")
        return typed_rows(self.session.engine, content, source, wanted)

    def _load(
        self, content: Content, rows: TypedRows, entry: Entry, *, is_complete: bool
    ) -> tuple[Entry, list[dict[str, object]]]:
        with self.session.engine.workspace():
            return Batch(
                self.session, self.source, entry.mode, content, rows, entry, self.delivery.label, is_complete
            ).load()


def _sorted(value: object) -> object:
    """The order of settings in a file means nothing."""
    return sorted((name, _sorted(each)) for name, each in value.items()) if isinstance(value, dict) else value
