"""Erases what describes some keys of a hub, and keeps later loads from bringing it back."""

import json
import re
from collections.abc import Sequence
from dataclasses import dataclass

from hubwright.errors import HubwrightError
from hubwright.load.session import Session
from hubwright.marts.build import rebuild_stored_marts
from hubwright.model.entities import Link, Role, Satellite
from hubwright.patterns.erasures import ERASED, ERASURES, described_roles, driven_roles, key_digest
from hubwright.patterns.history import end_date_step
from hubwright.patterns.tables import ERRORS
from hubwright.patterns.timeline import Timeline
from hubwright.phrases import listed
from hubwright.sources.times import now
from hubwright.sql.clauses import any_of, commas
from hubwright.tools.keys import key_frame, lookups
from hubwright.tools.removal import Removal, allow_reloading, drop_images, guard_sequence, journalled, mark_marts_stale

_CHOSEN = "vault_chosen"
_KEYS = f"SELECT stored_key FROM {_CHOSEN}"


@dataclass
class Erasure:
    session: Session
    role: Role
    keys: Sequence[Sequence[object]]
    report: Removal

    def __post_init__(self) -> None:
        self._structure, self._engine, self._hub = self.session.structure, self.session.engine, self.role.hub
        self._scheme, self._quote, self._literal = (
            self._structure.scheme,
            self._structure.scheme.quote,
            self._engine.dialect.literal,
        )
        self._sources = [source for source in self.session.model.sources.values() if self._hub in source.hubs]
        self._table, self._key = self._quote(self._hub.table), self._quote(self._hub.key_column)

    def erase(self) -> None:
        engine, model, hub = self._engine, self.session.model, self._hub
        self._choose()
        self._structure.require_in_model(self._concerned_tables())
        for satellite in model.satellites:
            self.session.progress(satellite.table)
            self._satellite(satellite)
        for link in model.links.values():
            if where := self._involves(described_roles(link)):
                guard_sequence(self._structure, link)
                self._delete(link, where)
        self._errors()
        if hub.is_personal:
            blanks = commas(
                f"{self._quote(name)} = '{ERASED}'"
                for name in (*hub.business_key, *self._structure.layout(hub).audit_columns)
            )
            self.report.count(
                f"{hub.table} (business keys)",
                engine.execute(f"UPDATE {self._table} SET {blanks} WHERE {self._key} IN ({_KEYS})"),
            )
        else:
            self.report.notes.append(
                f"the business key stays in {hub.table}; mark the hub `personal: true` to erase that too"
            )
        self.report.notes += [
            f"{each.table} stays; mark it `personal: true` if it describes this key"
            for each in model.satellites
            if isinstance(each.parent, Link)
            and each.columns
            and not described_roles(each)
            and self._involves(each.parent.roles)
        ]
        engine.execute(f"""INSERT INTO {ERASURES.name} (hub, key_digest, erased_at, rows_removed)
            SELECT {self._literal(hub.table)}, key_digest, {self._literal(now())}, {sum(self.report.removed.values())}
                FROM {_CHOSEN}
            WHERE key_digest NOT IN (SELECT key_digest FROM {ERASURES.name} WHERE lifted_at IS NULL)""")
        self._structure.catalog.put("erasures", self._structure.layout(hub).origin, True)
        drop_images(self._structure, self._structure.catalog.names("image"))
        if marts := mark_marts_stale(self._structure):
            self.report.notes.append(f"the marts {listed(marts)} are built again without it")
        if not self.report.dry_run:
            rebuild_stored_marts(self.session)
            engine.ensure_indexes([ERRORS, *self._structure.tables()])

    def lift(self) -> None:
        engine, hub = self._engine, self._hub
        self._choose()
        lifted = engine.execute(f"""UPDATE {ERASURES.name} SET lifted_at = {self._literal(now())}
            WHERE lifted_at IS NULL AND key_digest IN (SELECT key_digest FROM {_CHOSEN})""")
        if not lifted:
            raise HubwrightError(f"no erasure of such a key of `{hub.name}` is in force")
        restored = commas(f"{self._quote(name)} = chosen.part_{number}" for number, name in enumerate(hub.business_key))
        engine.execute(
            f"UPDATE {self._table} SET {restored} FROM {_CHOSEN} AS chosen WHERE {self._table}.{self._key} = chosen.stored_key"
        )
        for source in self._sources:
            allow_reloading(self._structure, source)
        drop_images(self._structure, [source.image_table for source in self._sources])
        mark_marts_stale(self._structure)
        self.report.notes.append("loads take these keys again; load the old deliveries again to restore their history")

    def _choose(self) -> None:
        engine, scheme, hub = self._engine, self._scheme, self._hub
        given = engine.receive(
            "vault_given", lookups(self.session.model, self.role, key_frame(hub, self.keys), engine.reader)
        )
        engine.scratch(
            _CHOSEN,
            f"""SELECT given.*, hub.{self._key}
                AS stored_key, {key_digest(scheme, self._structure.layout(hub), "given.lookup")} AS key_digest
            FROM {given} AS given LEFT JOIN {self._table} AS hub
                ON hub.{scheme.lookup_column(hub)} = given.lookup AND hub.{scheme.columns.load_id} > 0""",
        )
        unknown = engine.rows(f"SELECT line_number FROM {_CHOSEN} WHERE stored_key IS NULL ORDER BY 1")
        if unknown:
            raise HubwrightError(
                f"{hub.table} has no key {listed(' / '.join(map(str, self.keys[line - 1])) for (line,) in unknown)}"
            )

    def _concerned_tables(self) -> list[str]:
        """Those with the hub's key, and the satellites of the links among them."""
        layouts, origin = self._structure.catalog.layouts.values(), self._structure.layout(self._hub).origin
        links = [
            each
            for each in layouts
            if any(name == origin or name.endswith(f"({origin})") for name in each.identity.get("hubs", ()))
        ]
        parents = [[origin], *([each.origin] for each in links)]
        return [each.table for each in layouts if each in links or each.identity.get("parent") in parents]

    def _involves(self, roles: Sequence[Role]) -> str | None:
        """A condition on a link."""
        own = [f"{self._quote(role.key_column)} IN ({_KEYS})" for role in roles if role.hub == self._hub]
        return any_of(own) if own else None

    def _rows_of(self, satellite: Satellite, roles: Sequence[Role]) -> str | None:
        where, link = self._involves(roles), satellite.parent
        if where is None:
            return None
        if not isinstance(link, Link):
            return f"{self._key} IN ({_KEYS})"
        key = self._quote(link.key_column)
        return f"{key} IN (SELECT {key} FROM {self._quote(link.table)} WHERE {where})"

    def _satellite(self, satellite: Satellite) -> None:
        engine, scheme, columns = self._engine, self._scheme, self._scheme.columns
        timeline = Timeline(scheme, satellite, self._structure.layout(satellite))
        if where := self._rows_of(satellite, described_roles(satellite)):
            engine.execute(
                f"DELETE FROM {timeline.marks} WHERE timeline_key IN (SELECT {timeline.key} FROM {timeline.table} WHERE {where})"
            )
            self._delete(satellite, where)
        if where := self._rows_of(satellite, driven_roles(satellite)):
            keys = f"SELECT {timeline.key} FROM {timeline.table} WHERE {where}"
            engine.execute(f"""UPDATE {timeline.marks} SET state = NULL WHERE EXISTS (
                SELECT 1 FROM ({timeline.versions(keys, where)}) AS version
                    WHERE version.timeline_key = {timeline.marks}.timeline_key
                    AND {timeline.marks}.state IN (version.state, version.stored_state))""")
            blanks = commas(
                f"{columns.is_deleted} = {scheme.true}",
                (f"{name} = NULL" for name in (columns.hashdiff, *timeline.payload)),
            )
            self.report.count(
                satellite.table,
                engine.execute(
                    f"UPDATE {timeline.table} SET {blanks} WHERE {where} AND {columns.hashdiff} IS NOT NULL"
                ),
            )
            if timeline.layout.stores_end_dates:
                self.session.run([end_date_step(timeline, keys)])

    def _delete(self, entity: Link | Satellite, where: str) -> None:
        with journalled(self._structure, entity, where) as lost:
            self._engine.execute(f"DELETE FROM {self._quote(entity.table)} WHERE {where}")
        self.report.count(entity.table, lost.total())

    def _errors(self) -> None:
        engine = self._engine
        removed = engine.execute(f"""DELETE FROM {ERRORS.name} WHERE EXISTS (
            SELECT 1 FROM {_CHOSEN} AS chosen WHERE POSITION(chosen.key_digest IN {ERRORS.name}.key_digests) > 0)""")
        # A line that could not be split has no keys, so it goes if it holds each part of one as a word.
        parts = commas(f"part_{number}" for number in range(len(self._hub.business_key)))
        words = [
            [re.compile(rf"(?i)(?<![^\W_]){re.escape(part)}(?![^\W_])") for part in key if part]
            for key in engine.rows(f"SELECT {parts} FROM {_CHOSEN}")
        ]
        for (record,) in engine.rows(
            f"SELECT DISTINCT record FROM {ERRORS.name} WHERE entity IS NULL AND record IS NOT NULL"
        ):
            text = " ".join(map(str, json.loads(record).values()))
            if any(all(word.search(text) for word in key) for key in words):
                removed += engine.execute(
                    f"DELETE FROM {ERRORS.name} WHERE entity IS NULL AND record = {self._literal(record)}"
                )
        self.report.count(ERRORS.name, removed)
