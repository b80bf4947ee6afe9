"""Each parser beside the fastest Python reader of its format. Both count the records and add up a field."""

import json
from collections.abc import Iterator
from datetime import date
from pathlib import Path

import xlsxwriter  # type: ignore[import-untyped]

from benchmarks.race import Contender, race, script
from benchmarks.read_format import NAMES, WIDTHS

SMALL = 1000
Trades = Iterator[tuple[str, ...]]


def trades(count: int) -> Trades:
    for n in range(count):
        price = f"{n % 900 + 1}.{n % 97:02}"
        yield f"T{n}", f"F{n % 50}", f"US{n % 5000:010}", "Buy", str(n % 1000 + 1), price, "USD", "2025-03-10"


def write_csv(path: Path, rows: Trades) -> None:
    path.write_text("".join(",".join(row) + "\n" for row in (NAMES, *rows)))


def write_json(path: Path, rows: Trades) -> None:
    records = [
        {"Id": id, "Account": account, "Quantity": int(quantity), "Side": side, "Day": day}
        | {"Instrument": {"Isin": isin}, "Price": {"Value": float(price), "Currency": currency}}
        for id, account, isin, side, quantity, price, currency, day in rows
    ]
    path.write_text(json.dumps(records))


def write_xml(path: Path, rows: Trades) -> None:
    trade = "<Trade>" + "".join(f"<{name}>{{}}</{name}>" for name in NAMES) + "</Trade>\n"
    path.write_text("<Trades>\n" + "".join(trade.format(*row) for row in rows) + "</Trades>\n")


def write_fixed_width(path: Path, rows: Trades) -> None:
    path.write_text("".join("".join(map(str.ljust, row, WIDTHS)) + "\n" for row in rows))


def write_excel(path: Path, rows: Trades) -> None:
    with xlsxwriter.Workbook(path, {"default_date_format": "yyyy-mm-dd"}) as book:
        sheet = book.add_worksheet()
        sheet.write_row(0, 0, NAMES)
        for at, (*texts, quantity, price, currency, day) in enumerate(rows, 1):
            sheet.write_row(at, 0, [*texts, int(quantity), float(price), currency, date.fromisoformat(day)])


def write_fix(path: Path, rows: Trades) -> None:
    with path.open("wb") as out:
        for row in rows:
            body = "35=8|17={}|1={}|48={}|54={}|53={}|31={}|15={}|75={}|453=2|448=A|452=1|448=B|452=3|".format(*row)
            message = f"8=FIX.4.4|9={len(body)}|{body}".replace("|", "\x01").encode()
            out.write(message + b"10=%03d\x01\n" % (sum(message) % 256))


def write_swift_mt(path: Path, rows: Trades) -> None:
    lines = [f":61:2503100310C{row[4]},NTRF{row[0]}//B{row[0]}\n:86:SALE OF {row[2]}\n" for row in rows]
    opening, closing = ":20:S\n:25:123\n:28C:1/1\n:60F:C250310USD0,\n", ":62F:C250310USD0,\n-\n"
    path.write_text("".join(opening + "".join(lines[at : at + 200]) + closing for at in range(0, len(lines), 200)))


FORMATS = {
    "Csv": (write_csv, 1_000_000, "polars.read_csv"),
    "Json": (write_json, 300_000, "pandas.json_normalize"),
    "Xml": (write_xml, 100_000, "pandas.read_xml"),
    "FixedWidth": (write_fixed_width, 500_000, "pandas.read_fwf"),
    "Excel": (write_excel, 100_000, "pandas.read_excel with calamine"),
    "Fix": (write_fix, 50_000, "simplefix"),
    "SwiftMt": (write_swift_mt, 100_000, "mt-940"),
}


def run(folder: Path, quick: bool) -> None:
    for format, (write, large, peer) in FORMATS.items():
        for count in (SMALL,) if quick else (SMALL, large):
            write(path := folder / f"{format}-{count}", trades(count))
            race(
                f"{format}: {count:,} records",
                Contender("airflow-rcf", script("read_format", "ours", format, path), result=str.strip),
                Contender(peer, script("read_format", "peer", format, path), result=str.strip),
                runs=1 if quick else 3,
            )
