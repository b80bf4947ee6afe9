"""A small feed, and short ways to vary it."""

import json

import pytest
from harness import ISINS, LUIDS, Workspace, csv

COLUMNS = ("Fund", "Isin", "Qty", "Day", "Kind", "Note")
FILE = "acme/2026-03-02/POS_20260302_1.csv"


def fund(code, linked, scope="Fund", **switches):
    settings = {"LinkedFundCode": linked, "IsIncluded": "true", "LoadPositions": "true", "LoadTransactions": "true"}
    properties = {f"Portfolio/rcf-config/{key}": value for key, value in (settings | switches).items()}
    return {"scope": scope, "code": code, "properties": properties}


class Feed:
    """Each column X is read as XColumn and XValue."""

    def __init__(self, workspace):
        self.workspace = workspace

    fund = staticmethod(fund)
    file = FILE

    @staticmethod
    def rows(*rows):
        """From (fund, isin, quantity), and optionally day, kind and note."""
        return csv(",".join(COLUMNS), *((*row, *("2026-03-02", "Buy", "T1")[len(row) - 3 :]) for row in rows))

    @staticmethod
    def check(name, *cases, **keys):
        return {"Name": name, "LogicalExpressions": [{"Condition": c, "Result": r} for c, r in cases], **keys}

    @staticmethod
    def mapping(sources=(), instruments=None, holdings=None, transactions=None, **keys):
        return {
            "ColumnSpecs": [{"ColumnHeader": name, "ColumnReference": f"{name}Column"} for name in COLUMNS],
            "ValueSources": [
                *({"Name": f"{name}Value", "ColumnReferences": [f"{name}Column"]} for name in COLUMNS),
                {"Name": "UsdValue", "Value": "USD"},
                *sources,
            ],
            "InstrumentsLoadControl": {
                "CreateMissingInstruments": True,
                "Identifiers": [{"IdentifierType": "Isin", "IdentifierValueSourceName": "IsinValue", "IsUnique": True}],
                "InstrumentDefControls": [{"InstrumentType": "Equity", "InstrumentNameSourceName": "IsinValue"}],
                **(instruments or {}),
            },
            "HoldingsLoadControl": {
                "FundCodeSourceName": "FundValue",
                "EffectiveDateSourceName": "DayValue",
                "QuantitySourceName": "QtyValue",
                **(holdings or {}),
            },
            "TransactionsLoadControl": {
                "FundCodeSourceName": "FundValue",
                "TransactionIdSourceName": "NoteValue",
                "TransactionTypeSourceName": "KindValue",
                "TransactionDateSourceName": "DayValue",
                "UnitsSourceName": "QtyValue",
                "TotalConsiderationCurrencySourceName": "UsdValue",
                **(transactions or {}),
            },
            **keys,
        }

    @staticmethod
    def spec(*imports, **keys):
        return {
            "FileReference": "positions",
            "DriveSubfolder": "COBDATE:yyyy-MM-dd",
            "FileNameMask": "POS_COBDATE:yyyyMMdd_*.csv",
            "MappingFile": "mapping.json",
            "ImportTypes": list(imports),
            **keys,
        }

    def define(self, specs, mappings=None, folder=None, **details):
        """`mappings` is one mapping, or several by their files' names. Gives the instance."""
        mappings = mappings or self.mapping()
        named = mappings if all(name.endswith(".json") for name in mappings) else {"mapping.json": mappings}
        folder = folder or self.workspace.folder / "flows"
        folder.mkdir(parents=True, exist_ok=True)
        for name, content in {"control.json": specs, **named}.items():
            (folder / name).write_text(json.dumps(content, indent=1))
        details = {"driveRootFolder": "/acme", "controlFilename": "control.json", **details}
        return {"integrationType": "record-capture-framework", "name": "feed", "details": details}

    def run(self, specs, mappings=None, files=None, details=None, **how):
        """`files` is a dict for `Workspace.put`, or the text of the spec's own file."""
        instance = self.define(specs, mappings, **(details or {}))
        return self.workspace.run(instance, {FILE: files} if isinstance(files, str) else files, **how)


@pytest.fixture
def workspace(tmp_path, fused):
    instruments = [
        {"luid": LUIDS[isin], "name": isin, "identifiers": {"Isin": isin, "Ticker": isin[:2], "ClientInternal": isin}}
        for isin in ISINS
    ]
    return Workspace(tmp_path, fused).seed(
        {"portfolios": [fund("GROWTH", "G"), fund("INCOME", "I")], "instruments": instruments}
    )


@pytest.fixture
def feed(workspace):
    return Feed(workspace)
