"""The commands that only read: `query`, `log`, `errors`, `plan` and `schema`."""

import sys
from argparse import Namespace

from hubwright.cli import DONE
from hubwright.cli.output import print_json, say
from hubwright.cli.shared import open_vault, output_format, print_rows


def query(arguments: Namespace) -> int:
    sql = sys.stdin.read() if arguments.sql == "-" else arguments.sql
    print_rows(open_vault(arguments).query(sql), arguments)
    return DONE


def log(arguments: Namespace) -> int:
    limit = _limit(arguments)
    table = open_vault(arguments).log(load_id=arguments.load_id, source=arguments.source, limit=limit)
    print_rows(table, arguments)
    _mention_limit(arguments, len(table["load_id"].unique()), "loads")
    return DONE


def errors(arguments: Namespace) -> int:
    table = open_vault(arguments).errors(load_id=arguments.load_id, source=arguments.source, limit=_limit(arguments))
    print_rows(table, arguments)
    _mention_limit(arguments, table.num_rows, "rows")
    return DONE


def plan(arguments: Namespace) -> int:
    changes = open_vault(arguments).plan()
    if arguments.json:
        print_json({"changes": changes})
    else:
        for line in changes or ["The vault matches the model."]:
            say(line)
    return DONE


def schema(_: Namespace) -> int:
    from hubwright.model.settings import ModelSettings

    print_json({"$schema": "https://json-schema.org/draft/2020-12/schema"} | ModelSettings.model_json_schema())
    return DONE


def _limit(arguments: Namespace) -> int | None:
    is_default = arguments.limit is None and output_format(arguments) == "table"
    limit: int | None = arguments.table_limit if is_default else arguments.limit
    return limit


def _mention_limit(arguments: Namespace, shown: int, unit: str) -> None:
    if arguments.limit is None and shown == _limit(arguments):
        say(f"These are the latest {shown} {unit}; --limit 0 shows all.", sys.stderr)
