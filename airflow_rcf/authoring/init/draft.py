"""Writes a definition that suits a sample. What a sample cannot tell is marked for the user to decide."""

import re
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from airflow_rcf.authoring.init.notes import DECIDE
from airflow_rcf.authoring.init.sample import IDENTIFIERS, Sample
from airflow_rcf.settings.errors import quoted

_NUMBERS, _DATES = ("units", "price", "cost", "amount"), ("date", "trade date", "settlement date")
_TITLE_DATE = "StatementDate"
Json = dict[str, Any]


def likely_kind(sample: Sample) -> str:
    parts = sample.columns
    if "trade date" in parts or ("type" in parts and "units" in parts and ("id" in parts or "amount" in parts)):
        return "transactions"
    return "quotes" if "price" in parts and "units" not in parts else "holdings"


class Draft:
    def __init__(self, sample: Sample, kind: str, scope: str | None, portfolio: str | None) -> None:
        self._sample, self.kind, self._scope, self._portfolio = sample, kind, scope, portfolio
        self._columns = dict(sample.columns)
        self._used: set[str] = set()
        self._notes: list[str] = []
        self._title_date = None if kind == "transactions" or "date" in self._columns else sample.title_date()

    def definition(self, name: str, folder: Path) -> Json:
        """`folder` is where it will be kept."""
        steps = [self._quotes()] if self.kind == "quotes" else [self._portfolios(), *self._positions()]
        tasks = [{"name": self.kind, "processors": [self._ingest(folder), *steps]}]
        return {"name": name, "details": {"tasks": tasks}}

    def seed(self) -> Json:
        """The portfolios that a local book needs for the sample to load."""
        codes = [self._portfolio] if self._portfolio else self._sample.distinct("portfolio")
        valid = [code for code in codes if re.fullmatch(r"[\w-]{1,64}", code, re.ASCII)]
        has_portfolios = self._scope and self.kind != "quotes"
        return {"portfolios": [{"scope": self._scope, "code": code} for code in valid if has_portfolios]}

    def _ingest(self, folder: Path) -> Json:
        sample, path = self._sample, self._sample.path.resolve()
        place = path.relative_to(folder.resolve()) if path.is_relative_to(folder.resolve()) else path
        config = {"sourceType": "Local", "path": place.as_posix(), **sample.settings}
        self._notes.append(
            "This reads the sample. Give the real sourceType and path, with a date token if it has a date."
        )
        if separators := sample.decimal_separators(self._named(_NUMBERS)):
            config["decimalSeparator"] = separators[0]
        if separators[1:]:
            self._notes.append("The sample does not prove whether decimalSeparator is a point or a comma.")
        if sample.null_values:
            config["nullValues"] = sample.null_values
        if self._title_date:
            config["globalCells"] = [{"cellReference": self._title_date[0], "reference": _TITLE_DATE}]
        if label := next(iter(self._named(("id", *IDENTIFIERS))), None):
            config["rowIdentifierField"] = label
        return self._processor("Ingest", config)

    def _portfolios(self) -> Json:
        if self._portfolio:
            code = {"portfolioCode": self._portfolio}
        elif "portfolio" in self._columns:
            code = {"portfolioCodeSource": self._column("portfolio")}
            self._notes.append("If that column has the sender's account numbers, use the mode LinkedProperty.")
        else:
            code = {"portfolioCode": self._unknown("No column names the portfolio. Give its code.")}
        scope = self._scope or self._unknown("Give the portfolios' scope.")
        return self._processor("PortfolioResolver", {"resolutionMode": "Direct", "scope": scope, **code})

    def _positions(self) -> list[Json]:
        identifiers = [{"type": type, "source": self._column(type)} for type in IDENTIFIERS if type in self._columns]
        identifiers = identifiers or [{"type": "Isin", "source": self._column("Isin")}]
        if identifiers[0]["type"] == "Ticker":
            self._notes.append("A ticker may name different instruments on different exchanges.")
        config: Json = {"identifierHierarchy": identifiers}
        self._notes.append("For rows of cash, put a Currency entry first, with a condition (when) that picks them out.")
        if self.kind == "transactions" or "name" not in self._columns:
            sink = self._transactions if self.kind == "transactions" else self._holdings
            return [self._processor("InstrumentResolver", config), sink()]
        return [
            self._processor("InstrumentResolver", config, outputFlows={"resolved": "known", "unresolved": "new"}),
            self._instruments(identifiers),
            {"processorType": "Merge", "inputFlows": ["known", "created"]},
            self._holdings(),
        ]

    def _instruments(self, identifiers: list[dict[str, str]]) -> Json:
        config = {
            "identifierMappings": identifiers,
            "nameSource": self._column("name"),
            **self._currency("domesticCurrency"),
            "defaultInstrumentType": "Equity",
            "continueAfterSink": True,
        }
        self._notes.append("This creates every unknown instrument as an Equity. Set instrumentTypes for other kinds.")
        return self._processor("UpsertInstrument", config, inputFlows=["new"], outputFlows=["created"])

    def _holdings(self) -> Json:
        self._notes.append("Adjust leaves alone what the file omits. If the file is the whole portfolio, use Set.")
        self._notes.append("Close means that the holdings include the day's trades. If they do not, use Open.")
        config = {"mode": "Adjust", "statedAt": "Close", **self._effective_at(), "unitsSource": self._column("units")}
        config |= self._optional(costSource="cost", currencySource="currency")
        return self._processor("UpsertHoldings", config | self._date_formats())

    def _transactions(self) -> Json:
        if "date" in self._columns:
            self._columns.setdefault("trade date", self._columns["date"])
        config = {
            "transactionIdSource": self._column("id"),
            "transactionTypeSource": self._column("type"),
            "transactionDateSource": self._column("trade date"),
            "unitsSource": self._column("units"),
            **self._optional(
                settlementDateSource="settlement date",
                transactionPriceSource="price",
                totalConsiderationAmountSource="amount",
            ),
            **self._currency("totalConsiderationCurrency"),
        }
        if types := self._sample.distinct("type"):
            self._notes.append(f"Unless the book has the types {quoted(types)}, map them in a MapTransform.")
        self._notes.append("If the file can cancel a trade, set cancelWhen.")
        return self._processor("UpsertTransaction", config | self._date_formats())

    def _quotes(self) -> Json:
        type = next((type for type in IDENTIFIERS if type in self._columns and type != "Ticker"), "Isin")
        config = {
            "scope": self._scope or self._unknown("Give the quotes' scope."),
            "instrumentIdType": type,
            "instrumentIdSource": self._column(type),
            "valueSource": self._column("price"),
            **self._currency("currency"),
            **self._effective_at(),
        }
        self._notes.append("These load as mid prices from the provider Client. Set field and provider if they are not.")
        return self._processor("UpsertQuote", config | self._date_formats())

    def _effective_at(self) -> Json:
        if self._title_date:
            self._notes.append('The date is taken from the cell {}, which has "{}".'.format(*self._title_date))
            return {"effectiveAtSource": _TITLE_DATE}
        if "date" not in self._columns:
            self._notes.append("No date was found in the file, so the run date is used.")
        return self._optional(effectiveAtSource="date")

    def _date_formats(self) -> Json:
        formats = self._sample.date_formats(self._named(_DATES))
        if formats is None:
            self._notes.append(
                'The sample does not prove how dates are written. Add dateFormats, such as ["dd/MM/yyyy"].'
            )
        return {"dateFormats": formats} if formats else {}

    def _currency(self, key: str) -> Json:
        return self._optional(**{f"{key}Source": "currency"}) or {key: self._unknown(f"Give the {key}.")}

    def _optional(self, **parts: str) -> Json:
        return {key: self._column(part) for key, part in parts.items() if part in self._columns}

    def _column(self, part: str) -> str:
        if part not in self._columns:
            return self._unknown(f"Which column has the {part}? There are {quoted(self._sample.texts.columns, 30)}.")
        self._used.add(part)
        return self._columns[part]

    def _named(self, parts: Iterable[str]) -> list[str]:
        return [self._columns[part] for part in parts if part in self._used]

    def _unknown(self, note: str) -> str:
        self._notes.append(note)
        return DECIDE

    def _processor(self, type: str, config: Json, **wiring: object) -> Json:
        notes, self._notes = self._notes, []
        description = {"description": f"{DECIDE}: {' '.join(notes)}"} if notes else {}
        return {"processorType": type, **description, **wiring, "config": config}
