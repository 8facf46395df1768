"""Moves views out of the way, since PostgreSQL will not change a relation on which one depends."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from hubwright.engines.engine import Engine
from hubwright.errors import EngineError
from hubwright.sql.clauses import commas


@contextmanager
def lifted(engine: Engine, relations: Sequence[str], expendable: Sequence[str]) -> Iterator[None]:
    """Views that others built on these relations are made again afterwards, and all get their grants back."""
    literal = engine.dialect.literal
    roots = commas(f"TO_REGCLASS({literal(engine.dialect.quote(name))})" for name in relations)
    views = engine.rows(f"""WITH RECURSIVE above (oid, depth) AS (
            SELECT oid, 0 FROM pg_class WHERE oid IN ({roots})
            UNION SELECT ev_class, depth + 1 FROM above JOIN pg_depend ON refobjid = above.oid
            JOIN pg_rewrite ON pg_rewrite.oid = objid AND classid = 'pg_rewrite'::REGCLASS WHERE ev_class <> above.oid)
        SELECT oid::REGCLASS::TEXT, oid IN ({roots}), pg_get_viewdef(oid), ARRAY_TO_STRING(reloptions, ', '),
            relowner::REGROLE::TEXT, ARRAY(
                SELECT FORMAT('GRANT %s ON %s TO %s', privilege_type, oid::REGCLASS,
                    CASE WHEN grantee = 0 THEN 'PUBLIC' ELSE grantee::REGROLE::TEXT END)
                FROM ACLEXPLODE(relacl) WHERE grantee <> relowner)
        FROM pg_class JOIN (SELECT oid, MAX(depth) AS depth FROM above GROUP BY oid) AS deepest USING (oid)
        WHERE relkind IN ('v', 'r') ORDER BY depth""")
    for name, is_own, *_ in reversed(views):
        if not is_own:
            engine.execute(f"DROP VIEW {name}")
    yield
    for name, is_own, definition, options, owner, grants in views:
        engine.execute("SAVEPOINT lifted")
        try:
            if not is_own:
                engine.execute(f"CREATE VIEW {name} {f'WITH ({options})' if options else ''} AS {definition}")
            if engine.row(f"SELECT TO_REGCLASS({literal(name)}) IS NOT NULL")[0]:
                engine.execute("; ".join([*grants, f"ALTER TABLE {name} OWNER TO {owner}"]))
        except EngineError as error:
            engine.execute("ROLLBACK TO lifted")
            if name.strip('"') not in expendable:
                raise EngineError(
                    f"the view {name} does not fit the changed model ({error}); change or drop it first"
                ) from error
        engine.execute("RELEASE lifted")
