"""Every pair of a format, a destination and a packing, read back by other code than ours."""

import csv
import gzip
import io
import json
import zipfile
from itertools import product
from xml.etree import ElementTree

import pytest
from harness import pipeline, read, write

ROWS = [["007", "Nestlé", "1.50"], ["008", 'A&B,"C"', "-2"]]
FILE = 'Id,Name,Qty\n007,Nestlé,1.50\n008,"A&B,""C""",-2\n'
READERS = {
    "Csv": lambda data: list(csv.reader(data.decode().splitlines()))[1:],
    "Json": lambda data: [list(row.values()) for row in json.loads(data)],
    "Xml": lambda data: [[field.text for field in row] for row in ElementTree.fromstring(data)],
    "FixedWidth": lambda data: [line.split() for line in data.decode().splitlines()],
}
DESTINATIONS = ("Drive", "Local", "Sftp", "S3")
PACKINGS = (None, "Gzip", "Zip", "Pgp")
LATIN_SQUARE = [
    (format, kind, PACKINGS[(row + column) % 4])
    for (row, format), (column, kind) in product(enumerate(READERS), enumerate(DESTINATIONS))
]


@pytest.mark.parametrize(("format", "kind", "packing"), LATIN_SQUARE)
def test_an_export_reads_back_as_it_was(workspace, request, format, kind, packing):
    place, config = {"type": kind, "path": "/out.dat" if kind == "Drive" else f"{workspace.drive}/out.dat"}, {}
    if kind in ("Sftp", "S3"):
        place["connectionId"] = (server := request.getfixturevalue(kind.lower())).id
    if kind == "S3":
        place |= {"bucket": server.new_bucket(), "path": "out.dat"}
    if packing == "Pgp":
        gpg = request.getfixturevalue("keyring")
        config["encryption"] = {"publicKey": gpg.export_keys("ops@example.test")}
    sink = write(format=format, destination=place, transformPipeline=packing, **config)
    assert workspace.run(pipeline(read(), sink), FILE).counts == {"loaded": 2}
    data = server.contents(place["bucket"])["out.dat"] if kind == "S3" else (workspace.drive / "out.dat").read_bytes()
    openers = {
        "Gzip": gzip.decompress,
        "Zip": lambda data: zipfile.ZipFile(io.BytesIO(data)).read("out.dat"),
        "Pgp": lambda data: gpg.decrypt(data).data,
    }
    assert READERS[format](openers[packing](data) if packing else data) == ROWS
