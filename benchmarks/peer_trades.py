"""The trades job written by hand: python -m benchmarks.peer_trades pandas|polars|dlt BOOK"""

import sys
from decimal import Decimal
from pathlib import Path

import duckdb

SIDES = {"B": "Buy", "S": "Sell", "SS": "ShortSell", "BC": "BuyToCover"}
ISIN_PATTERN = "^[A-Z]{2}[A-Z0-9]{9}[0-9]$"
CURRENCIES = ["USD", "EUR", "GBP", "JPY"]
PORTFOLIOS = "SELECT code AS Fund, scope FROM portfolios"
INSTRUMENTS = "SELECT value AS Isin, luid FROM identifiers WHERE type = 'Isin'"
LOAD = """
    BEGIN;
    DELETE FROM transactions USING read_parquet('{file}') new
        WHERE (transactions.scope, code, transaction_id) = (new.scope, Fund, Id);
    INSERT INTO transactions BY NAME SELECT scope, Fund AS code, Id AS transaction_id, Type AS type, luid,
        TradeDate AS transaction_date, SettleDate AS settlement_date, Units AS units, Price AS price, Amount AS amount,
        Ccy AS currency FROM read_parquet('{file}');
    COMMIT;"""


def with_polars(source, book, hop):
    import polars as pl

    def stored(frame, name):
        frame.sink_parquet(hop(name), compression="lz4", statistics=False)
        return pl.scan_parquet(hop(name))

    units, price = (pl.col(name).cast(pl.Decimal(38, 18)) for name in ("Units", "Price"))
    rows = stored(pl.scan_csv(source, separator="|", infer_schema=False), "read")
    mapped = rows.with_columns(units, price, Type=pl.col("Side").replace_strict(SIDES), Amount=units * price)
    rows = stored(mapped.with_columns(pl.col("TradeDate", "SettleDate").str.to_date("%Y-%m-%d")), "mapped")
    checks = pl.col("Isin").str.contains(ISIN_PATTERN), pl.col("Units") > 0, pl.col("Ccy").is_in(CURRENCIES)
    rows = stored(rows.filter(checks), "checked")
    rows = stored(rows.join(pl.DataFrame(book.sql(PORTFOLIOS)).lazy(), on="Fund"), "placed")
    stored(rows.join(pl.DataFrame(book.sql(INSTRUMENTS)).lazy(), on="Isin"), "resolved")
    book.execute(LOAD.format(file=hop("resolved")))


def with_pandas(source, book, hop):
    import pandas as pd

    def stored(frame, name):
        frame.to_parquet(hop(name), compression="lz4", index=False)
        return pd.read_parquet(hop(name)) if name != "resolved" else None

    rows = stored(pd.read_csv(source, sep="|", dtype=str, keep_default_na=False), "read")
    amounts = [str(Decimal(units) * Decimal(price)) for units, price in zip(rows.Units, rows.Price, strict=True)]
    dates = {name: pd.to_datetime(rows[name], format="%Y-%m-%d") for name in ("TradeDate", "SettleDate")}
    rows = stored(rows.assign(Type=rows.Side.map(SIDES), Amount=amounts, **dates), "mapped")
    is_sound = rows.Isin.str.match(ISIN_PATTERN) & (rows.Units.astype(float) > 0) & rows.Ccy.isin(CURRENCIES)
    rows = stored(rows[is_sound], "checked")
    rows = stored(rows.merge(book.sql(PORTFOLIOS).df(), on="Fund"), "placed")
    stored(rows.merge(book.sql(INSTRUMENTS).df(), on="Isin"), "resolved")
    book.execute(LOAD.format(file=hop("resolved")))


def with_dlt(source, book, hop):
    """Only the product and the merge: it does no checks and no look-ups."""
    import dlt
    import pyarrow as pa
    import pyarrow.compute as pc
    from pyarrow import csv

    @dlt.resource(name="trades", write_disposition="merge", primary_key=["fund", "id"])
    def batches():
        types = {"Units": pa.decimal128(18, 4), "Price": pa.decimal128(18, 4)}
        options = (
            csv.ReadOptions(block_size=8 << 20),
            csv.ParseOptions(delimiter="|"),
            csv.ConvertOptions(column_types=types),
        )
        for batch in csv.open_csv(source, *options):
            yield batch.append_column("Amount", pc.multiply(batch["Units"], batch["Price"]))

    destination = dlt.destinations.duckdb(book)
    dlt.pipeline("trades", pipelines_dir=str(hop("dlt")), destination=destination, dataset_name="loaded").run(batches())


if __name__ == "__main__":
    folder = Path(sys.argv[2])
    (folder / "runs").mkdir()
    with duckdb.connect(folder / "book.duckdb", config={"preserve_insertion_order": False}) as connection:
        job = {"polars": with_polars, "pandas": with_pandas, "dlt": with_dlt}[sys.argv[1]]
        job(folder / "drive/trades.csv", connection, lambda name: folder / f"runs/{name}.parquet")
