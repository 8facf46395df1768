"""Takes back a load. For the keys that it concerned, later loads are replayed from the vault's record of them."""

from dataclasses import dataclass

from hubwright.errors import HubwrightError
from hubwright.load.journal import DELIVERIES, Entry
from hubwright.load.session import Session
from hubwright.model.entities import Hub, Link, Satellite, Source
from hubwright.patterns import merge
from hubwright.patterns.erasures import is_erased
from hubwright.patterns.history import end_date_step
from hubwright.patterns.recorded import Recorded
from hubwright.patterns.tables import ERRORS, LOADS
from hubwright.patterns.timeline import Timeline
from hubwright.sources.times import now
from hubwright.sql.clauses import all_of, union_all
from hubwright.tools.removal import Removal, allow_reloading, drop_images, guard_sequence, journalled, mark_marts_stale

_KEYS = "SELECT timeline_key FROM vault_concerned"
_FORMER = "vault_former"


@dataclass
class Unload:
    session: Session
    load_id: int
    report: Removal

    def __post_init__(self) -> None:
        self._structure, self._engine = self.session.structure, self.session.engine
        self._scheme, self._literal = self._structure.scheme, self._engine.dialect.literal

    def run(self) -> None:
        engine, model, own = self._engine, self.session.model, f"load_id = {self.load_id}"
        entries = self.session.journal.entries(own)
        if not entries:
            was_there = engine.rows(f"SELECT 1 FROM {DELIVERIES.name} WHERE {own}")
            cause = "has been taken back already" if was_there else "does not exist"
            raise HubwrightError(f"load {self.load_id} {cause}; see `hubwright log`")
        tables = {table for (table,) in engine.rows(f"SELECT entity FROM {LOADS.name} WHERE {own}")}
        self._structure.require_in_model(tables)
        self.report.notes += [f"load {each.load_id} is {_described(each)}" for each in entries]
        moment = self._literal(now())
        engine.execute(f"UPDATE {DELIVERIES.name} SET unloaded_at = {moment} WHERE {own}")
        engine.execute(
            f"""UPDATE {LOADS.name}
                SET unloaded_at = {moment}, is_snapshot = {self._scheme.false}, latest_sighting = NULL WHERE {own}"""
        )
        for satellite in (each for each in model.satellites if each.table in tables):
            self.session.progress(satellite.table)
            as_of = self._literal(
                next((each.as_of for each in entries if each.source == satellite.source), entries[0].as_of)
            )
            with engine.workspace(), engine.expecting(many_rows=True):
                self._satellite(satellite, as_of)
        parents: list[Hub | Link] = [*model.links.values(), *model.hubs.values()]
        for entity in (each for each in parents if each.table in tables):
            self.session.progress(entity.table)
            self._keys(entity)
        self.report.count(ERRORS.name, engine.execute(f"DELETE FROM {ERRORS.name} WHERE {own}"))
        drop_images(
            self._structure,
            [
                source.image_table
                for source in model.sources.values()
                if tables & {each.table for each in source.entities}
            ],
        )
        self._mention_leftovers(entries)

    def _satellite(self, satellite: Satellite, as_of: str) -> None:
        engine, load_id = self._engine, self._scheme.columns.load_id
        timeline = Timeline(self._scheme, satellite, self._structure.layout(satellite))
        is_own, is_since = f"{load_id} = {self.load_id}", f"{load_id} >= {self.load_id}"
        is_keyless = f"{timeline.key} = {self._scheme.ghost_lookup('unknown')}"
        with journalled(self._structure, satellite, is_since) as lost:
            # These leave no trace when they come again.
            if engine.execute(
                f"DELETE FROM {timeline.table} WHERE {is_own} AND {'1 = 1' if satellite.static else is_keyless}"
            ):
                self._ask_again(satellite, "may have repeated values that only the first delivery stores")
            if (
                not satellite.static
                and self._replay(timeline, as_of)
                and any(not each.is_tracked for each in timeline.layout.modelled)
            ):
                self.report.notes.append(
                    f"{satellite.table}: a state that later loads repeated keeps this load's untracked values"
                )
        self.report.count(satellite.table, lost[self.load_id])

    def _replay(self, timeline: Timeline, as_of: str) -> int:
        """Returns the number of rows that later loads now store."""
        engine, columns, satellite = self._engine, self._scheme.columns, timeline.satellite
        own = f"load_id = {self.load_id}"
        has_ends = timeline.layout.scope is not None
        # Its own rows and marks, and rows that later loads wrote at its times because of it.
        times = union_all([f"SELECT {as_of}", *[f"SELECT moment FROM {timeline.ends} WHERE {own}"] * has_ends])
        concerned = f"""SELECT {timeline.key} AS timeline_key FROM {timeline.table} WHERE {columns.load_id} = {self.load_id}
                OR ({columns.load_id} > {self.load_id} AND {columns.effective_from} IN ({times}))
            UNION SELECT timeline_key FROM {timeline.marks} WHERE {own}"""
        unknown = self._scheme.ghost_lookup("unknown")
        is_concerned = engine.scratch(
            "vault_concerned", f"SELECT * FROM ({concerned}) AS concerned WHERE timeline_key <> {unknown}"
        )
        for table in (timeline.marks, *[timeline.ends] * has_ends):
            engine.execute(f"DELETE FROM {table} WHERE {own}")
        if not is_concerned:
            return 0
        engine.scratch(_FORMER, f"SELECT * FROM {timeline.table} WHERE {timeline.key} IN ({_KEYS})")
        engine.execute(
            f"DELETE FROM {timeline.table} WHERE {columns.load_id} >= {self.load_id} AND {timeline.key} IN ({_KEYS})"
        )
        stored = 0
        marked = f"SELECT load_id FROM {timeline.marks} WHERE timeline_key IN ({_KEYS})"
        witnessed = union_all([marked, *[f"SELECT load_id FROM {timeline.ends}"] * has_ends])
        involved = {load for (load,) in engine.rows(f"SELECT DISTINCT load_id FROM ({witnessed}) AS witnessed")}
        for entry, is_snapshot in self.session.journal.loads_of(satellite.table, after=self.load_id):
            if not is_snapshot and entry.load_id not in involved:
                continue
            then = Timeline(self._scheme, satellite, timeline.layout.at_load(entry.load_id))
            stamp, source = entry.stamp(engine.dialect), self._literal(entry.source)
            recorded = Recorded(then, stamp, source, _FORMER, _KEYS, is_snapshot=is_snapshot)
            new = [recorded.sent, *[merge.ended(recorded, _KEYS)] * has_ends]
            with engine.workspace():
                steps = [*recorded.steps(), *merge.merge_steps(recorded, new, is_late=True, is_snapshot=is_snapshot)]
                stored += self.session.run(steps)["inserted"]
        if timeline.layout.stores_end_dates:
            self.session.run([end_date_step(timeline, _KEYS)])
        return stored

    def _keys(self, entity: Hub | Link) -> None:
        """Also tries again the rows that earlier unloads had to leave."""
        scheme, quote, model = self._scheme, self._scheme.quote, self.session.model
        table, key, load_id = quote(entity.table), quote(entity.key_column), scheme.columns.load_id
        taken_back = f"SELECT load_id FROM {DELIVERIES.name} WHERE unloaded_at IS NOT NULL"
        conditions = [f"{load_id} IN ({taken_back})", f"{load_id} > {self._last_possible_sender(entity)}"]
        users = [(each.table, entity.key_column) for each in model.satellites if each.owner == entity]
        users += [
            (link.table, role.key_column) for link in model.links.values() for role in link.roles if role.hub == entity
        ]
        modelled = {each.table for each in model.entities}
        users += [
            (each.table, name)
            for each in self._structure.catalog.layouts.values()
            if each.table not in modelled
            for name in each.key_names
            if name == entity.key_column
        ]
        conditions += [
            f"NOT EXISTS (SELECT 1 FROM {quote(user)} AS child WHERE child.{quote(column)} = {table}.{key})"
            for user, column in users
        ]
        if isinstance(entity, Hub):
            # The blanked row is what keeps an erased business key from being stored again.
            conditions.append(f"NOT {is_erased(scheme, self._structure.layout(entity), scheme.lookup_column(entity))}")
        guard_sequence(self._structure, entity)
        with journalled(self._structure, entity, conditions[0]) as lost:
            self._engine.execute(f"DELETE FROM {table} WHERE {all_of(conditions)}")
        self.report.count(entity.table, lost.total())
        (left,) = self._engine.row(f"SELECT COUNT(*) FROM {table} WHERE {load_id} = {self.load_id}")
        if left:
            self.report.notes.append(
                f"{entity.table}: {left:,} of its rows stay, since a later load may have sent them too"
            )
        if isinstance(entity, Link) and entity.is_transactional and lost[self.load_id]:
            self._ask_again(
                entity, "had transactions rejected that may have conflicted with this load's", only_rejecting=True
            )

    def _last_possible_sender(self, entity: Hub | Link) -> int:
        """The latest load that sent known keys of an entity, unless a satellite of it tells which."""
        sources = self.session.model.sources
        found = self._engine.rows(f"""SELECT loads.load_id, loads.source, deliveries.rows_rejected, mode FROM {LOADS.name} AS loads
            JOIN {DELIVERIES.name} AS deliveries ON deliveries.load_id = loads.load_id AND deliveries.source = loads.source
            WHERE entity = {self._literal(entity.table)} AND rows_unchanged > 0 AND loads.unloaded_at IS NULL ORDER BY 1 DESC""")
        for load_id, name, rejected, mode in found:
            witnesses = _witnesses(sources[name], entity) if name in sources and not rejected and mode != "cdc" else []
            fed = {
                table for (table,) in self._engine.rows(f"SELECT entity FROM {LOADS.name} WHERE load_id = {load_id}")
            }
            if not fed & set(witnesses):
                return int(load_id)
        return 0

    def _ask_again(self, entity: Link | Satellite, reason: str, *, only_rejecting: bool = False) -> None:
        sources = self.session.model.sources
        for entry, _ in self.session.journal.loads_of(entity.table, after=self.load_id):
            if entry.source in sources and (entry.rows_rejected or not only_rejecting):
                self.report.load_again.append(
                    f"load {entry.load_id}, {_described(entry)}: for {entity.table}, it {reason}"
                )
                allow_reloading(self._structure, sources[entry.source], self.load_id)

    def _mention_leftovers(self, entries: list[Entry]) -> None:
        for entry in entries:
            for other in self.session.journal.of_source(entry.source):
                if other.place == entry.place:
                    self.report.notes.append(
                        f"load {other.load_id} brought the same content for `{entry.source}`, and stays"
                    )
            if entry.mark and (last := self.session.journal.last_marked(entry.source)) and last.load_id > self.load_id:
                self.report.notes.append(
                    f"`{entry.source}` has been read beyond this load; `load --full` reads those rows again"
                )
        if mark_marts_stale(self._structure):
            self.report.notes.append("the marts still show this load until the next `hubwright build`")


def _witnesses(source: Source, entity: Hub | Link) -> list[str]:
    """The satellites that hold a row for every key of the entity that the source sends."""
    if source.uses(entity) > 1:
        return []
    return [
        each.table for each in source.satellites if each.owner == entity and not (each.static or each.driving_roles)
    ]


def _described(entry: Entry) -> str:
    files = entry.files.splitlines()
    return (
        f"{files[0]}{f' and {len(files) - 1} more' if len(files) > 1 else ''} for `{entry.source}` as of {entry.as_of}"
    )
