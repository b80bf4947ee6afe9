"""Each processor and sink after the same Ingest, beside that Ingest alone."""

from pathlib import Path

import polars as pl

from benchmarks.bench_connectors import TRADES
from benchmarks.interfaces import through_both
from benchmarks.trades import CHECK, CURRENCIES, INGEST, INSTRUMENTS, JOB, MAP, PORTFOLIOS, Job, step
from tests.fixtures.postgres import postgres_server
from tests.fixtures.smtp import smtp_server


def unchanged(frame):
    return frame


def unchanged_polars(frame: pl.DataFrame):
    return frame


def kept(one: dict) -> dict:
    return one | {"outputMode": "Persist"}


def export(format: str, **config) -> dict:
    return step("SinkFile", format=format, destination={"type": "Drive", "path": "/out/trades"}, **config)


REGIONS = {currency: {"Region": currency[:2]} for currency in CURRENCIES}
FIRM = {"displayNameSource": "Isin"}
STEPS = {
    "Ingest alone": [],
    "MapTransform": [kept(MAP)],
    "Expansion into two legs": [kept(step("MapTransform", recordExpansions=[{"tagField": "Leg", "emit": ["A", "B"]}]))],
    "DQCheck": [kept(CHECK)],
    "UniqueInBatch": [kept(step("DQCheck", rules=[{"check": "UniqueInBatch", "field": "Id"}]))],
    "Filter": [kept(step("Filter", keepWhen="Units gt 5000"))],
    "PortfolioResolver": [kept(PORTFOLIOS)],
    "InstrumentResolver": [kept(INSTRUMENTS)],
    "Enrichment": [kept(step("Enrichment", enrichmentSource="StaticMap", keyField="Ccy", staticMap=REGIONS))],
    "Merge by key": [kept(step("Merge", strategy="GroupByKey", mergeKeyField="Isin"))],
    "Deduplication": [kept(step("Deduplication", keyFields=["Fund", "Isin"], orderBy=["TradeDate"], keep="Last"))],
    "Aggregate": [kept(step("Aggregate", keyFields=["Fund", "Isin"], sumFields=["Units"]))],
    "Python with pandas": [kept(step("Python", function=f"{__name__}:unchanged"))],
    "Python with Polars": [kept(step("Python", function=f"{__name__}:unchanged_polars"))],
    "SinkFile CSV": [export("Csv")],
    "SinkFile JSON": [export("Json")],
    "SinkFile XML": [export("Xml")],
    "SinkFile fixed-width": [export("FixedWidth")],
    "Notification": [kept(step("Notification", to=["desk@example.test"]))],
    "UpsertTransaction, with the whole job": JOB[1:],
    "UpsertHoldings, with resolvers": [
        PORTFOLIOS,
        INSTRUMENTS,
        step("UpsertHoldings", mode="Set", unitsSource="Units"),
    ],
    "UpsertInstrument": [
        step("UpsertInstrument", identifierMappings=[{"type": "Isin", "source": "Isin"}], nameSource="Isin")
    ],
    "UpsertQuote": [
        step(
            "UpsertQuote",
            scope="Bench",
            provider="Client",
            instrumentIdType="ClientInternal",
            instrumentIdSource="Id",
            quoteType="Price",
            field="mid",
            effectiveAtSource="TradeDate",
            valueSource="Price",
            currencySource="Ccy",
        )
    ],
    "UpsertLegalEntities": [
        step(
            "UpsertLegalEntities", identifierScope="Bench", identifierType="Firm", identifierValueSource="Isin", **FIRM
        )
    ],
    "UpsertCustomEntities": [
        step(
            "UpsertCustomEntities",
            entityTypeName="Listing",
            createTypeIfNotExists=True,
            identifiers=[{"type": "Listing", "scope": "Bench", "source": "Isin"}],
            **FIRM,
        )
    ],
    "UpsertRelationalDatasets": [
        step(
            "UpsertRelationalDatasets",
            scope="Bench",
            code="Fills",
            createIfNotExists=True,
            entityType="Portfolio",
            dataSeriesScope="Bench",
            effectiveAtSource="TradeDate",
            columnDefinitions=[{"name": "Id", "isKey": True}, {"name": "Units", "type": "Decimal"}],
            columnMappings=[{"source": name, "target": name} for name in ("Id", "Units")],
        )
    ],
    "UpsertPortfolioProperties, with a resolver": [
        PORTFOLIOS,
        step("UpsertPortfolioProperties", propertyMappings=[{"key": "Portfolio/Bench/Code", "source": "Fund"}]),
    ],
    "Workflow, for one record in 100": [
        step(
            "Workflow",
            taskDefinitionScope="Bench",
            taskDefinitionCode="Review",
            condition="Units lte 100",
            fieldMappings=[{"source": "Id", "target": "Trade"}],
        )
    ],
}


TRANSFER = step(
    "Transfer", source={"type": "Drive", "path": "/trades.csv"}, destination={"type": "Drive", "path": "/out/"}
)


def run(folder: Path, quick: bool) -> None:
    with postgres_server() as postgres, smtp_server():
        postgres.execute(TRADES.format(rows=1_000_000))
        for count in (1000,) if quick else (1000, 1_000_000):
            job, sql = Job(folder / "job").fill(count), f"SELECT * FROM trades WHERE id <= {count} ORDER BY id"
            query = step("Query", databaseType="Postgres", connectionId=postgres.id, query=sql)
            jobs = [(label, job, [INGEST, *steps]) for label, steps in STEPS.items()]
            jobs += [("Query, with no Ingest", job, [kept(query)]), ("Transfer, with no Ingest", job, [TRANSFER])]
            through_both(f"Processors, {count:,} rows", jobs)
