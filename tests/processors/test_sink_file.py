import gzip
import io
import json
import zipfile
from xml.etree import ElementTree

import pytest
from harness import pipeline, processor, read, write

from airflow_rcf.settings.errors import DefinitionError

FILE = "Id,Name,Qty\n007,AT&T,5\n008,=SUM,6\n"
ROWS = [["5", "007"], ["6", "008"]]
READERS = {
    "Csv": lambda data: [line.split(",") for line in data.decode().splitlines()[1:]],
    "Json": lambda data: [list(row.values()) for row in json.loads(data)],
    "Xml": lambda data: [[field.text for field in row] for row in ElementTree.fromstring(data)],
    "FixedWidth": lambda data: [line.split() for line in data.decode().splitlines()],
}
OPENERS = {"Gzip": gzip.decompress, "Zip": lambda data: zipfile.ZipFile(io.BytesIO(data)).read("out.dat")}


@pytest.mark.parametrize(
    ("format", "kind", "steps"),
    [
        ("Csv", "Drive", []),
        ("Json", "Local", ["Gzip"]),
        ("Xml", "Sftp", ["Zip"]),
        ("FixedWidth", "S3", ["Zip", "Gzip"]),
    ],
)
def test_each_format_destination_and_step(workspace, request, format, kind, steps):
    place = {"type": kind, "path": "/out.dat" if kind == "Drive" else f"{workspace.drive}/out.dat"}
    if kind in ("Sftp", "S3"):
        place["connectionId"] = (server := request.getfixturevalue(kind.lower())).id
    if kind == "S3":
        place |= {"bucket": server.new_bucket(), "path": "out.dat"}
    sink = write(format=format, destination=place, columnOrder=["Qty", "Id"], transformPipeline=steps)
    assert workspace.run(pipeline(read(), sink), FILE).counts == {"loaded": 2}
    data = server.contents(place["bucket"])["out.dat"] if kind == "S3" else (workspace.drive / "out.dat").read_bytes()
    for step in reversed(steps):
        data = OPENERS[step](data)
    assert READERS[format](data) == ROWS


def test_a_zips_member_is_given_its_formats_suffix(workspace):
    workspace.run(pipeline(read(), write("/out.zip", format="Csv", transformPipeline=["Zip"])), FILE)
    with zipfile.ZipFile(workspace.drive / "out.zip") as archive:
        assert archive.namelist() == ["out.csv"]


def test_an_encrypted_export_is_read_back(workspace, pgp_keys):
    public, private = pgp_keys
    sealing = write("/out.pgp", format="Csv", transformPipeline=["Gzip", "Pgp"], encryption={"publicKey": public})
    workspace.run(pipeline(read(), sealing), FILE)
    workspace.run(pipeline(read("/out.pgp", settleSeconds=0, decryption={"privateKey": private}), write()))
    assert [row["Name"] for row in workspace.exported()] == ["AT&T", "'=SUM"]


def test_keys_with_no_step_to_use_them_are_refused(workspace):
    with pytest.raises(DefinitionError, match="Nothing would be encrypted"):
        workspace.start(pipeline(read(), write(encryption={"connectionId": "theirs"})))


def test_a_value_too_wide_fails_its_record(workspace):
    labels = {"outputFormat": "FixedWidth", "destinationType": "Drive", "outputPath": "/out"}
    sink = processor("FileExport", **labels, columns=[{"source": "Qty", "width": 2}])
    ran = workspace.run(pipeline(read(), sink), "Id,Qty\na,100\nb,7\n")
    assert (list(ran.failures), (workspace.drive / "out").read_text()) == ([2], "7 \n")
