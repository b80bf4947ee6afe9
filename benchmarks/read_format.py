"""python -m benchmarks.read_format ours|peer FORMAT FILE: prints the count of records and their total quantity."""

import json
import sys
from itertools import accumulate
from pathlib import Path

NAMES = ("Id", "Account", "Isin", "Side", "Quantity", "Price", "Currency", "Day")
WIDTHS = (10, 8, 12, 4, 8, 10, 3, 10)


def settings(format: str) -> dict:
    places = zip(NAMES, accumulate(WIDTHS, initial=1), WIDTHS, strict=False)
    items = [{"reference": name, "startPos": start, "length": width} for name, start, width in places]
    return {"rowSpecs": [{"rowItemSpecs": items}]} if format == "FixedWidth" else {}


def ours(format: str, path: Path) -> tuple[int, int]:
    from airflow_rcf.formats.contract import PARSERS, ParseRequest

    model = PARSERS.find(format)
    assert model
    parser = model.of(settings(format))
    field = "Amount" if format == "SwiftMt" else "Quantity"
    count = total = 0
    for records in parser.read(path, ParseRequest(path.name, [field])):
        count, total = count + records.height, total + int(records[field].cast(int).sum())
    return count, total


def peer(format: str, path: Path) -> tuple[int, int]:
    if format == "Csv":
        import polars as pl

        column = pl.read_csv(path, infer_schema=False)["Quantity"]
        return len(column), int(column.cast(int).sum())
    if format in ("Fix", "SwiftMt"):
        quantities = _simplefix(path) if format == "Fix" else _mt940(path)
        return len(quantities), sum(quantities)
    return _pandas(format, path)


def _pandas(format: str, path: Path) -> tuple[int, int]:
    import pandas as pd  # type: ignore[import-untyped]

    frame = {
        "Json": lambda: pd.json_normalize(json.loads(path.read_bytes())),
        "Xml": lambda: pd.read_xml(path),
        "FixedWidth": lambda: pd.read_fwf(path, widths=WIDTHS, names=NAMES),
        "Excel": lambda: pd.read_excel(path, engine="calamine"),
    }[format]()
    return len(frame), int(frame["Quantity"].sum())


def _simplefix(path: Path) -> list[int]:
    import simplefix  # type: ignore[import-untyped]

    parser, quantities = simplefix.FixParser(), []
    for line in path.read_bytes().splitlines():
        parser.append_buffer(line)
        quantities.append(int(parser.get_message().get(53)))
    return quantities


def _mt940(path: Path) -> list[int]:
    import mt940

    return [int(transaction.data["amount"].amount) for transaction in mt940.parse(str(path))]


if __name__ == "__main__":
    who, format, file = sys.argv[1:]
    print(*(ours if who == "ours" else peer)(format, Path(file)))
