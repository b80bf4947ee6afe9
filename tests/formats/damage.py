"""Sound files of each format, and ways to damage them."""

import gzip
import io
import zipfile

from formats import test_excel, test_fix, test_fixed_width, test_json, test_packing, test_swift_mt, test_xml

from airflow_rcf.formats.archives import unpacked
from airflow_rcf.formats.contract import LINE, PARSERS, ParseRequest
from airflow_rcf.settings.errors import Stop

CSV = 'Title\n\nId,Qty,Note\n1,5,"a ""b""\nc"\n2,6,\n\nA note\n'
NUMBERS = test_fixed_width.row("N", test_fixed_width.item("Id", 2, 4, impliedDecimals=2, overpunch=True))
SEEDS = {
    "Csv": ([{}, {"footerRows": 1}, {"headerRow": 3}, {"columnNames": ["Id", "B"]}], [CSV, CSV.replace(",", ";")]),
    "Json": (
        [{}, {"flattenDepth": 1, "flattenSets": False}, {"recordPath": "rows", "ancestorFields": ["accounts.id"]}],
        [test_json.TRADE, test_json.ACCOUNTS, '{"Id": 1.5, "rows": [[1], {}]}\n{"Id": {"a": [null]}}\n'],
    ),
    "Xml": (
        [{}, {"recordPath": "Ntry", "ancestorFields": ["Stmt.id"]}, {"recordPath": "a", "encoding": "cp1252"}],
        [test_xml.STATEMENTS, '<!DOCTYPE a SYSTEM "a.dtd"><a><b Id="1">x<![CDATA[<]]><c/>y</b><b>&#65;</b></a>'],
    ),
    "FixedWidth": (
        [
            {"rowSpecs": [*test_fixed_width.FUNDS, NUMBERS], **more}
            for more in ({}, {"recordLength": 5}, {"footerRows": 2})
        ],
        ["HONE \r\nDIBM \r\nCUSD \r\nN012J\r\nEnd", "HONE DIBM N0012"],
    ),
    "Fix": ([{}], [test_fix.FILL * 2, test_fix.FILL.replace("\x01", "^A"), test_fix.fix("35=8~354=3~355=a~b~453=0~")]),
    "SwiftMt": (
        [{}, {"messageType": "536"}, {"messageType": "515"}, {"messageType": "942"}],
        [
            test_swift_mt.holdings(test_swift_mt.SHARE, test_swift_mt.BOND),
            test_swift_mt.general() + "\n" + test_swift_mt.BOND.replace(":93B", ":16R:TRAN\n:16S:TRAN\n:93B"),
            test_swift_mt.cash(":61:2412310102DR6,N024REF//B1", ":86:FEE"),
            test_swift_mt.message(103, ":20:P1", ":32A:250310USD1814,28", ":50K:/111"),
        ],
    ),
    "Excel": ([{}], [test_excel.xlsx([["Id", "Qty"], ["a", 1.5], [True, test_excel.date(2025, 3, 10)]])]),
    "Archive": ([{}], [gzip.compress(CSV.encode(), mtime=0), test_packing.zipped({"a.csv": CSV, "b.csv": CSV})]),
}
_PIECES = [bytes([byte]) for byte in b"\0\x01\x1a\xff\r\n \"',;|:=/-$<>&{}[]09N"] + ["é".encode(), b"&e;", b"9" * 12]


def damaged(format, chance):
    seed = chance.choice(SEEDS[format][1])
    seed = seed.encode() if isinstance(seed, str) else seed
    if format != "Excel" or chance.random() < 0.2:
        return _changed(seed, chance)
    with zipfile.ZipFile(io.BytesIO(seed)) as book:
        parts = {name: book.read(name) for name in book.namelist()}
    name = chance.choice(["xl/worksheets/sheet2.xml", "xl/workbook.xml", "xl/sharedStrings.xml", "xl/styles.xml"])
    return test_packing.zipped(parts | {name: _changed(parts[name], chance)})


def _changed(content, chance):
    for _ in range(chance.randint(1, 4)):
        at, other = (chance.randint(0, len(content)) for _ in range(2))
        new = chance.choice([b"", chance.choice(_PIECES), content[other : other + chance.randint(1, 60)]])
        content = content[:at] + new + content[at + chance.choice([0, 0, 1, 1, 2, 20, len(content)]) :]
    return content


def survives(format, content, folder, ways=None):
    """Whether each way of reading it gives records that all have their place, or else a message."""
    (path := folder / "in").write_bytes(content)
    for settings in ways or SEEDS[format][0]:
        parser = PARSERS.find("Csv" if format == "Archive" else format).of(settings)
        try:
            for name, held in unpacked(path, "in.xlsx" if format == "Excel" else "in", folder):
                if any(
                    batch[LINE].has_nulls() for batch in parser.read(held, ParseRequest(name, wanted=["Id", "Amount"]))
                ):
                    return False
        except Stop:
            continue
    return True
