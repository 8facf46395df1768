"""Finds or starts the Spark session that a target names."""

import fcntl
import os
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from weakref import WeakKeyDictionary

from pyspark.sql import SparkSession

from hubwright.engines.memory import megabytes
from hubwright.errors import EngineError, VaultBusyError

_HELD: set[Path] = set()
_TURNS: WeakKeyDictionary[SparkSession, threading.Lock] = WeakKeyDictionary()
_LOCAL_SETTINGS = {
    "spark.driver.bindAddress": "127.0.0.1",
    "spark.driver.host": "127.0.0.1",
    "spark.ui.enabled": "false",
    "spark.ui.showConsoleProgress": "false",
    "spark.log.level": "OFF",
    "spark.sql.shuffle.partitions": str(2 * (os.cpu_count() or 1)),
    "spark.sql.catalogImplementation": "hive",
}


def open_session(target: object, wait: float, memory: str | None) -> SparkSession:
    if not isinstance(target, str):
        return target  # type: ignore[return-value]
    if target.startswith("sc://"):
        return SparkSession.builder.remote(target).getOrCreate()
    folder = Path(target.removeprefix("spark:")).resolve()
    warehouse = folder / "warehouse"
    _hold_folder(folder, wait)
    os.environ.setdefault("PYSPARK_PYTHON", sys.executable)
    os.environ.setdefault("SPARK_LOCAL_IP", "127.0.0.1")
    settings = _LOCAL_SETTINGS | {
        "spark.master": os.environ.get("HUBWRIGHT_SPARK_MASTER", "local[*]"),
        "spark.driver.memory": f"{megabytes(memory or '4GB')}m",
        "spark.sql.warehouse.dir": str(warehouse),
        "spark.hadoop.javax.jdo.option.ConnectionURL": f"jdbc:derby:;databaseName={folder / 'catalog'};create=true",
        "spark.driver.extraJavaOptions": f'-Dderby.stream.error.file="{folder / "derby.log"}"',
    }
    session = SparkSession.getActiveSession() or SparkSession.builder.config(map=dict(settings)).getOrCreate()
    if not str(session.conf.get("spark.sql.warehouse.dir")).endswith(str(warehouse)):
        raise EngineError(
            f"this process already runs a Spark with another warehouse than {folder}; pass that session as the target"
        )
    return session


@contextmanager
def turn_on(session: SparkSession, wait: float) -> Iterator[None]:
    """A session has one current schema and one set of temporary views, so calls from several threads take turns."""
    turn = _TURNS.setdefault(session, threading.Lock())
    if not turn.acquire(timeout=min(wait, threading.TIMEOUT_MAX)):
        raise VaultBusyError(
            f"this Spark session is in use by another call (waited {wait:g} s). Let that finish, wait longer, "
            "or give each thread a session of its own"
        )
    try:
        yield
    finally:
        turn.release()


def _hold_folder(folder: Path, wait: float) -> None:
    """The folder's catalog serves one process, until that ends."""
    if folder in _HELD:
        return
    folder.mkdir(parents=True, exist_ok=True)
    handle, deadline = os.open(folder / "lock", os.O_CREAT | os.O_RDWR), time.monotonic() + wait
    while True:
        try:
            fcntl.flock(handle, fcntl.LOCK_EX | fcntl.LOCK_NB)
            _HELD.add(folder)
            return
        except BlockingIOError:
            if time.monotonic() >= deadline:
                os.close(handle)
                raise VaultBusyError(
                    f"{folder} is in use by another process. Let that finish, or wait longer with --wait"
                ) from None
            time.sleep(0.1)
