"""A record capture transactions mapping beside a dataflow that was written by hand for the same job.

The mapping does what LUSID's published transactions example does: a value map, a product, a conditional instrument
type, two DQ checks, linked portfolios, and the creation of missing instruments.
"""

import json
from pathlib import Path

from airflow_rcf.books.local.seed import Seed
from benchmarks.race import RCF, Contender, race
from benchmarks.trades import INGEST, SIDES, UPSERT, Job, step, trade_rows

COLUMNS = ("Id", "Fund", "Isin", "Side", "TradeDate", "SettleDate", "Units", "Price", "Ccy", "Broker")
SWITCHES = {f"Portfolio/rcf-config/{name}": "true" for name in ("IsIncluded", "LoadTransactions")}
LINK = "Portfolio/rcf-config/LinkedFundCode"
KNOWN, NEW = 4900, 100


def check(name: str, condition: str) -> dict:
    cases = [{"Condition": condition, "Result": "Pass"}, {"Condition": "", "Result": "Fail"}]
    return {"Name": name, "LogicalExpressions": cases}


MAPPING = {
    "CsvSeparator": "Pipe",
    "ColumnSpecs": [{"ColumnHeader": name, "ColumnReference": f"{name}Column"} for name in COLUMNS],
    "RowIdentificationSourceName": "IdValue",
    "ValueSources": [
        *({"Name": f"{name}Value", "ColumnReferences": [f"{name}Column"]} for name in COLUMNS),
        {"Name": "TypeValue", "ColumnReferences": ["SideColumn"], "ValueMapName": "SideMap"},
        {"Name": "AmountValue", "ColumnReferences": ["PriceColumn"], "MultiplierValueSourceName": "UnitsValue"},
        {
            "Name": "KindValue",
            "LogicalExpressions": [
                {"Condition": 'CcyValue eq "USD"', "Result": "Equity"},
                {"Condition": "", "Result": "SimpleInstrument"},
            ],
        },
    ],
    "ValueMaps": [{"Name": "SideMap", "Map": SIDES}],
    "DQChecks": [check("Side", "SideValue InMapKeys SideMap"), check("Price", 'PriceValue gt "0"')],
    "InstrumentsLoadControl": {
        "CreateMissingInstruments": True,
        "InstrumentTypeSelectorSourceName": "KindValue",
        "Identifiers": [{"IdentifierType": "Isin", "IdentifierValueSourceName": "IsinValue", "IsUnique": True}],
        "InstrumentDefControls": [
            {"InstrumentType": type, "InstrumentNameSourceName": "IsinValue", "DomesticCurrencySourceName": "CcyValue"}
            | ({"SimpleInstrumentTypeSourceName": "BrokerValue"} if type != "Equity" else {})
            for type in ("SimpleInstrument", "Equity")
        ],
    },
    "TransactionsLoadControl": {
        "FundCodeSourceName": "FundValue",
        "TransactionIdSourceName": "IdValue",
        "TransactionTypeSourceName": "TypeValue",
        "TransactionDateSourceName": "TradeDateValue",
        "SettlementDateSourceName": "SettleDateValue",
        "UnitsSourceName": "UnitsValue",
        "TransactionPriceSourceName": "PriceValue",
        "TotalConsiderationAmountSourceName": "AmountValue",
        "TotalConsiderationCurrencySourceName": "CcyValue",
    },
}
CONTROL = {
    "FileReference": "trades",
    "FileNameMask": "trades*.csv",
    "MappingFile": "mapping.json",
    "ImportTypes": ["Instruments", "Transactions"],
}
BY_HAND = [
    step("Ingest", **INGEST["config"], rowIdentifierField="Id"),
    step(
        "MapTransform",
        valueMaps=[{"name": "Sides", "map": SIDES}],
        valueSources=[
            {"name": "Type", "columnReferences": ["Side"], "valueMapName": "Sides"},
            {"name": "Amount", "mathematicalExpression": "Units * Price"},
        ],
    ),
    step(
        "DQCheck",
        rules=[
            {"check": "In", "field": "Side", "values": [*SIDES]},
            {"check": "GreaterThan", "field": "Price", "value": 0},
        ],
    ),
    step(
        "PortfolioResolver",
        resolutionMode="LinkedProperty",
        portfolioCodeSource="Fund",
        linkedCodeProperty=LINK,
        requiredProperties=[{"key": key, "value": value} for key, value in SWITCHES.items()],
    ),
    step("InstrumentResolver", writes=["known", "new"], identifierType="Isin", identifierSource="Isin"),
    step(
        "UpsertInstrument",
        reads=["new"],
        writes=["created"],
        identifierMappings=[{"type": "Isin", "source": "Isin"}],
        nameSource="Isin",
        domesticCurrencySource="Ccy",
        simpleInstrumentTypeSource="Broker",
        instrumentTypes=[{"condition": 'Ccy eq "USD"', "type": "Equity"}],
        defaultInstrumentType="SimpleInstrument",
        continueAfterSink=True,
    ),
    step("Merge", reads=["known", "created"]),
    UPSERT,
]


def run(folder: Path, quick: bool) -> None:
    for count in (1000,) if quick else (1000, 1_000_000):
        job = Job(folder / "job", instruments=KNOWN)
        codes = (f"F{number:04}" for number in range(job.sizes[0]))
        linked = [{"scope": "Bench", "code": code, "properties": {LINK: code, **SWITCHES}} for code in codes]
        Seed.of({"portfolios": linked}).import_into(job.book)
        (job.book / "book.duckdb").replace(job.folder / "seeded.duckdb")
        job.put(trade_rows(count, job.sizes[0], KNOWN + NEW))
        files = {"instance": {"controlFilename": "control.json"}, "control": CONTROL, "mapping": MAPPING}
        for name, content in files.items():
            (job.folder / f"{name}.json").write_text(json.dumps(content))
        command = [RCF, "run", job.folder / "instance.json", "--local", job.book, "--run-date", "2026-03-31"]
        race(
            f"Transactions with new instruments, {count:,} rows",
            job.rcf("A hand-written dataflow", BY_HAND),
            Contender("Control and mapping files", command, job.totals, job.reset),
            runs=1 if quick else 3,
        )
