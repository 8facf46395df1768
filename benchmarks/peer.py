"""Loads one delivery of vault.yml with Scalefree's datavault4sqlglot, in its fastest set-up.

That is: staged tables, no high-water mark, and its shortcut for a single batch. Generating the SQL is not timed.
"""

import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import duckdb
import psycopg
from datavault4sqlglot import config
from datavault4sqlglot.generators.hub import HubGenerator
from datavault4sqlglot.generators.link import LinkGenerator
from datavault4sqlglot.generators.satellite import SatelliteGenerator
from datavault4sqlglot.generators.stage import StageGenerator
from datavault4sqlglot.metadata import SourceBinding, SourceModel, StageModel
from ruamel.yaml import YAML
from server import warm_spark

MODEL = YAML(typ="safe").load(Path(__file__).with_name("vault.yml"))
SOURCES = MODEL["sources"]


def _child_keys(link):
    return [key] if (key := MODEL["links"][link].get("child_key")) else []


def _stage(name, schema, day):
    source = SOURCES[name]
    hashes = {f"hk_{hub}": [column] for hub, column in source["keys"].items() if hub in MODEL["hubs"]}
    for link in source.get("links", []):
        hashes[f"hk_{link}"] = [source["keys"][key] for key in MODEL["links"][link]["hubs"] + _child_keys(link)]
    for satellite, settings in source["satellites"].items():
        hashes[f"hd_{satellite}"] = {"is_hashdiff": True, "columns": settings["columns"]}
    derived = {"ldts": f"CAST('2026-01-{day:02}' AS TIMESTAMP)", "rsrc": f"CAST('{name}' AS TEXT)"}
    model = StageModel(schema=schema, table_name=name, hashed_columns=hashes, derived_columns=derived)
    return StageGenerator(model).to_sql()


def _generators(common):
    staged = {name: SourceModel(table_name=f"stg_{name}") for name in SOURCES}
    for hub in MODEL["hubs"]:
        feeds = [
            SourceBinding(staged[name], bk_columns=[each["keys"][hub]])
            for name, each in SOURCES.items()
            if hub in each["keys"]
        ]
        yield f"hub_{hub}", HubGenerator(f"hub_{hub}", feeds, f"hk_{hub}", [f"{hub}_key"], **common)
    for name, source in SOURCES.items():
        for link in source.get("links", []):
            hubs = [f"hk_{hub}" for hub in MODEL["links"][link]["hubs"]]
            options = {"additional_columns": _child_keys(link), **common}
            yield (
                f"link_{link}",
                LinkGenerator(f"link_{link}", [SourceBinding(staged[name])], f"hk_{link}", hubs, **options),
            )
        for satellite, settings in source["satellites"].items():
            keys = (f"hk_{settings['parent']}", f"hd_{satellite}")
            options = {"payload": settings["columns"], "source_is_single_batch": True, **common}
            yield f"sat_{satellite}", SatelliteGenerator(f"sat_{satellite}", staged[name], *keys, **options)


def _on_spark(spark, folder, statements, tables):
    started = time.perf_counter()
    for name in SOURCES:
        spark.read.parquet(str(folder / f"{name}.parquet")).createOrReplaceTempView(name)
    for statement in statements:
        spark.sql(statement.replace(" AS ", " USING parquet AS ", statement.startswith("CREATE")))
    return time.perf_counter() - started, {table: spark.table(table).count() for table in tables}


def load(target, folder, day):
    """Returns the seconds taken and the rows in each table. On PostgreSQL it reads the schema named like the folder."""
    on_server = target.startswith("postgres")
    on_spark = target.startswith("spark:")
    config.dialect = "postgres" if on_server else "spark" if on_spark else "duckdb"
    config.hashdiff_input_case_sensitive = True
    schema, scratch = (folder.name, "UNLOGGED") if on_server else (None, "") if on_spark else ("main", "TEMP")
    stages = [f"CREATE {scratch} TABLE stg_{name} AS {_stage(name, schema, day)}" for name in SOURCES]
    queries = {table: each.to_sql() for table, each in _generators({"is_incremental": day > 1, "disable_hwm": True})}
    loads = [
        f"INSERT INTO {table} {sql}" if day > 1 else f"CREATE TABLE {table} AS {sql}" for table, sql in queries.items()
    ]

    def run_alone(statement):
        with psycopg.connect(target) as connection:
            connection.execute(statement)

    analyses, drops = ([f"{verb} stg_{name}" for name in SOURCES] for verb in ("ANALYZE", "DROP TABLE"))
    if on_spark:
        return _on_spark(warm_spark(target), folder, [*stages, *loads, *drops], queries)
    started = time.perf_counter()
    if on_server:
        with ThreadPoolExecutor(2) as pool:
            for statements in (stages, analyses, loads, drops):
                list(pool.map(run_alone, statements))
        database = psycopg.connect(target)
    else:
        database = duckdb.connect(target, config={"preserve_insertion_order": False})
        views = [f"CREATE TEMP VIEW {name} AS FROM '{next(folder.glob(f'{name}.*'))}'" for name in SOURCES]
        for statement in ["SET enable_progress_bar = false", *views, *stages, *loads, "CHECKPOINT"]:
            database.execute(statement)
    seconds = time.perf_counter() - started
    with database:
        return seconds, {table: database.execute(f"SELECT count(*) FROM {table}").fetchone()[0] for table in queries}
