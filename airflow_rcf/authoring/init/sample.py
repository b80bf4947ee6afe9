"""What a sample file shows: which column plays which part, and how its numbers and dates are written."""

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import product
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import polars as pl

from airflow_rcf.expressions.dates import proves_day_first, read_dates
from airflow_rcf.expressions.fields import DECIMAL_STYLE, field_names, stack
from airflow_rcf.expressions.numbers import DecimalStyle, read_numbers
from airflow_rcf.expressions.values import Value
from airflow_rcf.formats.archives import unpacked
from airflow_rcf.formats.contract import FAULT, LINE, PARSERS, CutOff, ParseRequest
from airflow_rcf.formats.csv import CsvParser
from airflow_rcf.formats.table import TableParser
from airflow_rcf.settings.errors import Place, Stop

# For each part, the names that its column goes by, the likeliest first.
_NAMES = {
    "Isin": "isin isincode",
    "Figi": "figi",
    "Sedol": "sedol",
    "Cusip": "cusip",
    "ClientInternal": "clientinternal securityid instrumentid",
    "RIC": "ric",
    "Ticker": "ticker holdingticker symbol",
    "portfolio": "portfoliocode portfolio fundcode fund account accountid accountnumber accountno acct fundticker",
    "name": "securityname instrumentname name description securitydescription longname nameofissuer security",
    "units": "quantity units qty shares sharesheld sharesparvalue nominal position holding volume lastqty",
    "price": "price tradeprice transactionprice lastpx closeprice close mid",
    "cost": "cost bookcost costbasis totalcost costamount",
    "amount": "netamount totalconsideration consideration net amount proceeds",
    "currency": "currency ccy tradecurrency settlementcurrency localcurrency currencycode",
    "id": "transactionid tradeid traderef execid reference ref id",
    "type": "transactiontype side action buysell type",
    "trade date": "tradedate transactiondate",
    "settlement date": "settlementdate settledate valuedate",
    "date": "asof asofdate effectivedate effectiveat holdingsdate positiondate statementdate reportdate pricedate date",
}
_SHAPES = {"Isin": r"[A-Z]{2}[A-Z0-9]{9}[0-9]", "Figi": r"BBG[A-Z0-9]{8}[0-9]", "Cusip": r"[0-9]{3}[A-Z0-9]{5}[0-9]"}
IDENTIFIERS = ("Isin", "Figi", "Sedol", "Cusip", "ClientInternal", "RIC", "Ticker")
_BLANKS = ["-", "--", "N/A", "n/a", "#N/A", "NULL", "null", "NaN", "nan"]
_RECORDS_READ = 50_000


class Sample:
    def __init__(self, path: Path, settings: dict[str, Any]) -> None:
        """`settings` are those of an Ingest: `parserType`, and the parser's own."""
        self.path, self.settings = path, settings
        if PARSERS.find(settings["parserType"]) is CsvParser:
            self.settings = settings | {"delimiter": max(",;|\t", key=self._cells_with)}
        frame = self._read({})
        if frame.is_empty():
            raise Stop(f"{path} has no records that can be read as {settings['parserType']}.")
        self.first_line: int = frame[LINE][0]
        self._spelling = frame.get_column(DECIMAL_STYLE, default=None)
        texts = frame[field_names(frame.columns)].select(pl.all().cast(pl.String).str.strip_chars().replace("", None))
        self.null_values = [blank for blank in _BLANKS if any(blank in column for column in texts)]
        self.texts = texts.select(pl.all().replace(self.null_values, None)) if self.null_values else texts
        self.columns = self._cast_columns()
        """The column for each part that it has one for."""

    def distinct(self, part: str) -> list[str]:
        found = self.texts[self.columns[part]].drop_nulls() if part in self.columns else pl.Series(dtype=pl.String)
        return found.unique(maintain_order=True).to_list()

    def decimal_separators(self, names: Sequence[str]) -> list[str]:
        """Those that suit these columns best, or none if their numbers need no stating."""

        def faults(decimal_style: pl.Series | None) -> int:
            found = (read_numbers(self.texts[name], decimal_style, name)[1] for name in names)
            return sum(errors.count() for errors in found if errors is not None)

        stated = {".": DecimalStyle.POINT, ",": DecimalStyle.COMMA}
        counts = {sign: faults(pl.Series([one] * self.texts.height, dtype=pl.UInt8)) for sign, one in stated.items()}
        fewest = min(counts.values())
        return [] if faults(self._spelling) <= fewest else [sign for sign in counts if counts[sign] == fewest]

    def date_formats(self, names: Sequence[str]) -> list[str] | None:
        """Empty if these columns need none, and None if the sample does not prove which they need."""
        texts = pl.concat([pl.Series(dtype=pl.String), *(self.texts[name].drop_nulls() for name in names)])
        if not texts.len() or read_dates(Value(texts)).data.count() > texts.len() / 2:
            return []
        written = re.fullmatch(r"\d\d?([-/.])\d\d?\1\d{4}", texts[0])
        is_day_first = pl.select(proves_day_first(pl.lit(texts))).item()
        if written is None or is_day_first is None:
            return None
        return [written[1].join(("d", "M", "yyyy") if is_day_first else ("M", "d", "yyyy"))]

    def title_date(self) -> tuple[str, str] | None:
        """The first cell above a table's header that holds a date, and its text."""
        if not issubclass(PARSERS.find(self.settings["parserType"]) or object, TableParser):
            return None
        cells = [f"{column}{row}" for row, column in product(range(1, min(self.first_line - 1, 30)), "ABCD")]
        titles = self._read({"globalCells": [{"cellReference": cell, "reference": f"${cell}"} for cell in cells]})
        dated = ((cell, titles[f"${cell}"].head(1)) for cell in cells)
        return next(((cell, text[0]) for cell, text in dated if read_dates(Value(text)).data.count()), None)

    def _cells_with(self, delimiter: str) -> int:
        """How many cells this delimiter finds in sound rows. No names are known yet by which to choose it."""
        try:
            frame = self._read({"delimiter": delimiter})
        except Stop:
            return 0
        return frame.height * (len(field_names(frame.columns)) - 1)

    def _cast_columns(self) -> dict[str, str]:
        filled = [column.name for column in self.texts if column.count()]
        plain = {re.sub(r"^txn|[^a-z]", "", name.rpartition(".")[2].lower()): name for name in reversed(filled)}
        found = {}
        for part, names in _NAMES.items():
            if name := next((plain[one] for one in names.split() if one in plain), None):
                found[part] = name
        for part, shape in _SHAPES.items():
            for name in filled:
                if name in found.values() or part in found:
                    continue
                if re.search("(?i)id|code|isin|figi|cusip", name) and self._fits(name, shape):
                    found[part] = name
        return found

    def _fits(self, name: str, shape: str) -> bool:
        texts = self.texts[name].drop_nulls()
        return bool(texts.str.contains(f"^{shape}$").sum() > 0.8 * texts.len())

    def _read(self, more: dict[str, Any]) -> pl.DataFrame:
        frames = list(self._batches(self.settings | more))
        return stack(frames).head(_RECORDS_READ) if frames else pl.DataFrame()

    def _batches(self, settings: dict[str, Any]) -> Iterator[pl.DataFrame]:
        kind = PARSERS.find(settings["parserType"])
        if kind is None:
            raise Stop(PARSERS.refusal(settings["parserType"]))
        own = {key: value for key, value in settings.items() if key != "parserType"}
        parser, count = kind.of(own, place=Place(str(self.path), 1)), 0
        with TemporaryDirectory(prefix="rcf-") as scratch, suppress(CutOff):
            for name, path in unpacked(self.path, str(self.path), Path(scratch)):
                for frame in parser.read(path, ParseRequest(name)):
                    yield frame.filter(pl.col(FAULT).is_null()) if FAULT in frame else frame
                    count += frame.height
                    if count >= _RECORDS_READ:
                        return
