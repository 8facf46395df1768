"""`table:` sources, which are loaded inside the database."""

import pytest
from support import customers, day, typed
from test_values import SPELLINGS, assert_spellings

from hubwright import DeliveryError


def rows_read(report):
    return [each.rows_read for each in report.entities if each.entity == "sat_home"]


def test_a_table_is_a_snapshot_each_time_it_is_loaded(shop):
    vault = shop.model(customers(mode="snapshot", table="Raw")).vault()
    shop.execute(
        """CREATE TABLE raw (" ID" INTEGER, city TEXT); INSERT INTO raw VALUES (1, 'Oslo'), (2, 'Bern'), (NULL, 'Nice')"""
    )
    assert vault.load(as_of=day(1)).rejected == 1
    assert vault.load(sources=["c"], as_of=day(1)).load_ids == []
    shop.execute("DELETE FROM raw WHERE city <> 'Oslo'; UPDATE raw SET city = 'Rome'")
    assert shop.run("load", "--source", "c", "--as-of", "2026-01-02").returncode == 0
    assert shop.history() == [("1", "Oslo", 1, 2), ("1", "Rome", 2, None), ("2", "Bern", 1, 2)]


def test_a_missing_table_is_named(shop):
    with pytest.raises(DeliveryError, match=r"reads the table crm\.raw"):
        shop.model(customers(table="crm.raw")).vault().load()


@pytest.mark.parametrize("column_type", SPELLINGS)
def test_the_database_reads_text_as_the_file_reader_does(shop, column_type):
    values = ", ".join(f"('<{text}>', '{text}')" for text in SPELLINGS[column_type])
    shop.execute(f"CREATE VIEW raw AS SELECT * FROM (VALUES {values}) AS given (id, value)")
    shop.model(typed(column_type, table="raw")).vault().load()
    assert_spellings(shop, SPELLINGS[column_type])


def test_incremental_reads_only_new_rows_and_its_mark_moves_with_the_load(shop):
    vault = shop.model(customers(table="raw", incremental={"column": "written"})).vault()
    shop.execute("""CREATE TABLE raw (id TEXT, city TEXT, written TIMESTAMP);
        INSERT INTO raw VALUES ('K1', 'Bern', '2026-01-01 09:00'), ('K1', 'Oslo', '2026-01-01 10:00')""")
    assert rows_read(vault.load()) == [2]
    assert rows_read(vault.load()) == []
    shop.execute("INSERT INTO raw VALUES ('K2', 'Rome', '2026-01-01 11:00'), (NULL, 'Nice', '2026-01-01 10:30')")
    with pytest.raises(DeliveryError):
        vault.load(strict=True)
    assert rows_read(vault.load()) == [2]
    shop.execute("INSERT INTO raw VALUES ('K3', 'Graz', '2026-01-01 11:00'), ('K4', 'Linz', '2026-01-01 08:00')")
    assert rows_read(vault.load()) == [2], "a row that came late with the mark's own value"
    assert shop.values("city") == {"K1": "Oslo", "K2": "Rome", "K3": "Graz"}
    assert rows_read(vault.load(full=True)) == [6]
    assert shop.values("city") == {"K1": "Oslo", "K2": "Rome", "K3": "Graz", "K4": "Linz"}


def test_lookback_finds_rows_that_were_committed_late(shop):
    vault = shop.model(customers(table="raw", incremental={"column": "written", "lookback": "1h"})).vault()
    shop.execute("""CREATE TABLE raw (id TEXT, city TEXT, written TIMESTAMPTZ);
        INSERT INTO raw VALUES ('K0', 'Bern', '2026-01-01 08:00:00Z'), ('K1', 'Oslo', '2026-01-01 10:00:00Z')""")
    vault.load()
    shop.execute("INSERT INTO raw VALUES ('K2', 'Rome', '2026-01-01 09:30:00Z')")
    assert rows_read(vault.load()) == [2]
    assert shop.column("SELECT city FROM sat_home_history") == ["Bern", "Oslo", "Rome"]


def test_a_lookback_may_be_longer_than_the_calendar(shop):
    vault = shop.model(customers(table="raw", incremental={"column": "written", "lookback": "999999w"})).vault()
    shop.execute("CREATE TABLE raw AS SELECT 'K1' AS id, 'Oslo' AS city, TIMESTAMP '2026-01-01' AS written")
    assert [rows_read(vault.load()) for _ in range(2)] == [[1], [1]]


def test_batch_time_reads_new_batches_however_old(shop):
    vault = shop.model(customers(table="raw", mode="snapshot", batch_time="batch")).vault()
    shop.execute("""CREATE TABLE raw (id TEXT, city TEXT, batch DATE);
        INSERT INTO raw VALUES ('K1', 'Oslo', '2026-01-01'), ('K2', 'Bern', '2026-01-01'), ('K1', 'Oslo', '2026-01-03')""")
    assert rows_read(vault.load()) == [2, 1]
    shop.execute("INSERT INTO raw VALUES ('K1', 'Rome', '2026-01-02')")
    assert rows_read(vault.load()) == [1]
    assert rows_read(vault.load(full=True)) == []
    assert shop.history() == [("K1", "Oslo", 1, 2), ("K1", "Oslo", 3, None), ("K1", "Rome", 2, 3), ("K2", "Bern", 1, 2)]


def test_a_large_table_is_known_again(shop):
    shop.execute("CREATE TABLE raw AS SELECT n AS id, 'Oslo' AS city FROM generate_series(1, 60000) AS numbers (n)")
    vault = shop.model(customers(mode="snapshot", table="raw")).vault()
    assert [vault.load(as_of=day(1)).load_ids for _ in range(2)] == [[1], []]
    shop.execute("UPDATE raw SET city = 'Rome' WHERE id = 7")
    assert vault.load(as_of=day(1)).inserted == 1
