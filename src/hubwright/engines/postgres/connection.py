"""Connects to PostgreSQL, and keeps the password out of whatever goes wrong."""

import os
import re
from typing import Any

import psycopg
from psycopg.conninfo import conninfo_to_dict

from hubwright.errors import ConnectionLostError, EngineError

_OLDEST_VERSION = 14
_SETTINGS = {
    # Hashes are made of values as text, so nothing about the server or the role may change that text.
    "DateStyle": "ISO, YMD",
    "TimeZone": "UTC",
    "IntervalStyle": "iso_8601",
    "bytea_output": "hex",
    "extra_float_digits": "1",
    "standard_conforming_strings": "on",
    # Notices within a second that a loader has been killed, and so frees its lock.
    "client_connection_check_interval": "1000",
    # Compiling a load's long expressions takes longer than running them.
    "jit": "off",
    "random_page_cost": "1.1",
    "default_statistics_target": "10",
    # The planner takes hashing for nearly free, and so would not share it out.
    "parallel_tuple_cost": "0.005",
}
_LEAST_KILOBYTES = {"work_mem": 128 * 1024, "maintenance_work_mem": 256 * 1024, "temp_buffers": 512 * 1024}


def connect(address: str) -> psycopg.Connection[tuple[Any, ...]]:
    hint = "characters such as @, / and % in a password must be percent-encoded, or the password put in ~/.pgpass"
    # libpq would take the rest of such a password for a host or a database, and name it in its error.
    if re.match(r"\w+://[^:/@]*:[^@]*@[^?]*@|\w+://[^:/@]*:(?![0-9]*/[^@]*\?)[^@]*/.*@", address):
        raise EngineError(f"the target is no valid PostgreSQL URL; {hint}")
    try:
        given: dict[str, Any] = conninfo_to_dict(address)
    except (psycopg.Error, UnicodeError):
        raise EngineError(f"the target is no valid PostgreSQL URL; {hint}") from None
    defaults: dict[str, Any] = {"fallback_application_name": "hubwright", "keepalives_idle": 30}
    defaults |= {} if "PGCONNECT_TIMEOUT" in os.environ else {"connect_timeout": 10}
    options: dict[str, Any] = defaults | given | {"client_encoding": "UTF8"}
    try:
        connection = psycopg.connect(autocommit=True, prepare_threshold=None, **options)
    except (psycopg.Error, UnicodeError) as error:
        cause = " ".join(str(error).split())
        for secret in filter(None, [given.get("password"), given.get("sslpassword"), os.environ.get("PGPASSWORD")]):
            cause = re.sub(rf"(?<!\w){re.escape(str(secret))}(?!\w)", "***", cause)
        raise ConnectionLostError(f"cannot connect to PostgreSQL: {cause}") from None
    try:
        _prepare(connection)
    except BaseException:
        connection.close()
        raise
    return connection


def _prepare(connection: psycopg.Connection[Any]) -> None:
    if connection.info.server_version < _OLDEST_VERSION * 10_000:
        raise EngineError(f"Hubwright needs PostgreSQL {_OLDEST_VERSION} or later")
    if (encoding := connection.info.parameter_status("server_encoding")) != "UTF8":
        raise EngineError(
            f"the database's encoding is {encoding}; a vault needs UTF8, so that its hashes are everyone's"
        )
    settings = dict(_SETTINGS)
    if "windows" in str(connection.execute("SELECT version()").fetchall()).lower():
        del settings["client_connection_check_interval"]
    statements = [f"SET {name} = '{value}'" for name, value in settings.items()]
    statements += [
        f"SELECT set_config('{name}', '{size}kB', false) WHERE pg_size_bytes(current_setting('{name}')) < {size * 1024}"
        for name, size in _LEAST_KILOBYTES.items()
    ]
    connection.execute("; ".join(statements))
