"""The trades job as one script: python -m benchmarks.peer_trades pandas|polars|duckdb|dlt BOOK

None keeps its source, an account of its records or a history, and none looks for repeated ids.
"""

import sys
from pathlib import Path

import duckdb

SIDES = {"B": "Buy", "S": "Sell", "SS": "ShortSell", "BC": "BuyToCover"}
ISIN_PATTERN = "^[A-Z]{2}[A-Z0-9]{9}[0-9]$"
CURRENCIES = ["USD", "EUR", "GBP", "JPY"]
COLUMNS = ["Id", "Fund", "Isin", "Side", "TradeDate", "SettleDate", "Units", "Price", "Ccy"]
PORTFOLIOS = "SELECT code AS Fund, scope FROM portfolios"
INSTRUMENTS = "SELECT value AS Isin, luid FROM identifiers WHERE type = 'Isin'"
# The book starts with no transactions, so a script has none to replace.
INSERT = """
    INSERT INTO transactions BY NAME SELECT scope, Fund AS code, Id AS transaction_id, Type AS type, luid,
        TradeDate AS transaction_date, SettleDate AS settlement_date, Units AS units, Price AS price, Amount AS amount,
        Ccy AS currency FROM"""


def with_pandas(source, book):
    import pandas as pd
    import pyarrow as pa

    # Read as text, since pandas would otherwise take a decimal through a float.
    as_text = dict.fromkeys(("Units", "Price"), pd.ArrowDtype(pa.string()))
    rows = pd.read_csv(source, sep="|", engine="pyarrow", dtype_backend="pyarrow", usecols=COLUMNS, dtype=as_text)
    rows = rows.astype(dict.fromkeys(as_text, pd.ArrowDtype(pa.decimal128(18, 4))))
    rows = rows[rows.Isin.str.match(ISIN_PATTERN) & (rows.Units > 0) & rows.Ccy.isin(CURRENCIES)]

    def look_up(column, table):
        """Once for each distinct value, which takes less time than a merge."""
        return rows[column].astype("category").map(table)

    rows = rows.assign(
        Type=look_up("Side", SIDES),
        Amount=rows.Units * rows.Price,
        scope=look_up("Fund", dict(book.sql(PORTFOLIOS).fetchall())),
        luid=look_up("Isin", dict(book.sql(INSTRUMENTS).fetchall())),
    ).dropna(subset=["scope", "luid"])
    book.register("resolved", pa.Table.from_pandas(rows, preserve_index=False))
    book.execute(f"{INSERT} resolved")


def with_polars(source, book):
    import polars as pl
    import pyarrow as pa

    units, price = pl.col("Units"), pl.col("Price")
    types = {"Units": pl.Decimal(18, 4), "Price": pl.Decimal(18, 4), "TradeDate": pl.Date, "SettleDate": pl.Date}
    query = (
        pl.scan_csv(source, separator="|", infer_schema=False, schema_overrides=types)
        .select(COLUMNS)
        .filter(pl.col("Isin").str.contains(ISIN_PATTERN), units > 0, pl.col("Ccy").is_in(CURRENCIES))
        .with_columns(Type=pl.col("Side").replace_strict(SIDES), Amount=units * price)
        .join(pl.DataFrame(book.sql(PORTFOLIOS)).lazy(), on="Fund")
        .join(pl.DataFrame(book.sql(INSTRUMENTS)).lazy(), on="Isin")
        .drop("Side", "Isin")
    )
    book.register("resolved", pa.RecordBatchReader.from_stream(query.collect_batches()))
    book.execute(f"{INSERT} resolved")


def with_duckdb(source, book):
    """One statement, which is about the least that the job can take."""
    cases = " ".join(f"WHEN '{side}' THEN '{type}'" for side, type in SIDES.items())
    types = "{'Units': 'DECIMAL(18, 4)', 'Price': 'DECIMAL(18, 4)', 'TradeDate': 'DATE', 'SettleDate': 'DATE'}"
    resolved = f"""
        SELECT *, CASE Side {cases} END AS Type, Units * Price AS Amount
        FROM read_csv('{source}', delim = '|', types = {types})
        JOIN ({PORTFOLIOS}) USING (Fund)
        JOIN ({INSTRUMENTS}) USING (Isin)
        WHERE regexp_matches(Isin, '{ISIN_PATTERN}') AND Units > 0 AND Ccy IN {tuple(CURRENCIES)}"""
    book.execute(f"{INSERT} ({resolved})")


def with_dlt(source, book):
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

    destination, state = dlt.destinations.duckdb(book), source.parent.parent / "runs"
    dlt.pipeline("trades", pipelines_dir=str(state), destination=destination, dataset_name="loaded").run(batches())


if __name__ == "__main__":
    folder = Path(sys.argv[2])
    with duckdb.connect(folder / "book.duckdb", config={"preserve_insertion_order": False}) as connection:
        job = {"pandas": with_pandas, "polars": with_polars, "duckdb": with_duckdb, "dlt": with_dlt}[sys.argv[1]]
        job(folder / "drive/trades.csv", connection)
