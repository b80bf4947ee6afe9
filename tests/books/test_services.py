"""Drive, Luminesce, and the book as a source."""

import json
from datetime import date
from decimal import Decimal

import pytest
from books.examples import LINK, ONE, SECTOR, SEED, STRATEGY, TUESDAY, lot, rows, trade
from fake_tenant import Fault
from fake_tenant.drive import put
from harness import pipeline, processor, read, write

from airflow_rcf.connectors.drive import Drive
from airflow_rcf.connectors.environment import Environment
from airflow_rcf.connectors.luminesce import Luminesce, read_view_map
from airflow_rcf.connectors.sql import Statement
from airflow_rcf.settings.errors import DefinitionError, Stop, Transient


@pytest.fixture
def files(environment):
    with Drive().open(environment) as files:
        yield files


def exported(tenant):
    return json.loads(tenant.drive["/out.json"].content, parse_float=Decimal)


def test_drive_is_read_by_pattern_once_its_scan_is_over(workspace, tenant):
    for n in range(3):
        put(
            tenant,
            f"/feeds/day {n}/a.csv",
            f"Id\n{n}\n".encode(),
            scans_left=2,
            updated=f"2025-01-0{9 - n}T00:00:00.1234567+00:00",
        )
    put(tenant, "/feeds/day 0/a.csv.part", b"Id\n9\n")
    assert workspace.run(pipeline(read("/FEEDS/day */a.csv*"), write()), is_local=False).status == "Completed"
    assert exported(tenant) == [{"Id": "2"}, {"Id": "1"}, {"Id": "0"}]


def test_malware_stops_and_a_long_scan_can_be_retried(files, tenant, tmp_path):
    put(tenant, "/bad.csv", b"x", has_malware=True)
    put(tenant, "/big.csv", b"x", scans_left=99)
    with pytest.raises(Stop, match="found malware"):
        files.download("/bad.csv", tmp_path / "copy")
    with pytest.raises(Transient, match="still be scanning"):
        files.download("/big.csv", tmp_path / "copy")


def test_an_upload_makes_folders_and_overwrites_though_replies_are_lost(files, tenant, tmp_path):
    tenant.faults += [
        Fault(f"{call} /drive/api/{kind}", after_commit=True)
        for call, kind in (("POST", "folders"), ("POST", "files"), ("DELETE", "files"))
    ]
    for content in (b"old", b"new"):
        (tmp_path / "file").write_bytes(content)
        files.upload(tmp_path / "file", "out/2025/a b.csv")
    assert {path: one.content for path, one in tenant.drive.items()} == {
        "/out": None,
        "/out/2025": None,
        "/out/2025/a b.csv": b"new",
    }
    files.delete("/out/2025/a b.csv")
    assert files.match("/out/*/*") == []
    assert not files.has_folder("/absent/too")


@pytest.mark.parametrize(
    ("path", "content"), [("/v1.2/a.csv", b"x"), ("/é.csv", b"x"), ("/a\nb.csv", b"x"), ("/new/a.csv", b"")]
)
def test_what_drive_does_not_take_is_refused_before_any_call(files, tenant, tmp_path, path, content):
    (tmp_path / "file").write_bytes(content)
    with pytest.raises(Stop, match=r"Drive (does not take|takes no)"):
        files.upload(tmp_path / "file", path)
    assert tenant.requests == []


@pytest.fixture
def prices(tenant):
    tenant.database.execute("CREATE TABLE prices (name, price)")
    tenant.database.executemany(
        "INSERT INTO prices VALUES (?, ?)", [("O'Neil", "1.10"), ("007", None), ('a,\n"b"', "3")]
    )


def query(environment, sql, timeout=600, **parameters):
    with Luminesce(query=sql, query_timeout=timeout).connect(environment) as run:
        return [row for frame in run(Statement(sql, parameters)) for row in frame.rows()]


def test_a_query_takes_its_parameters_from_records(workspace, tenant, prices):
    sql = "SELECT *, @runDate AS day FROM prices WHERE name IN (@names)"
    step = processor(
        "Query",
        ["in"],
        databaseType="Luminesce",
        query=sql,
        dynamicParameters=[{"paramName": "names", "sourceField": "Name"}],
    )
    put(tenant, "/in.csv", b"Name\nO'Neil\nx') OR ('1'='1\n")
    assert (
        workspace.run(pipeline(read() | {"outputFlows": ["in"]}, step, write()), is_local=False).status == "Completed"
    )
    assert exported(tenant) == [{"name": "O'Neil", "price": "1.10", "day": "2026-03-02"}]


def test_every_page_of_a_result_is_read(environment, prices, monkeypatch):
    monkeypatch.setattr("airflow_rcf.connectors.luminesce._PAGE", 2)
    assert query(environment, "SELECT * FROM prices") == [("O'Neil", "1.10"), ("007", None), ('a,\n"b"', "3")]
    assert query(environment, "SELECT * FROM prices WHERE 0") == []


def test_parameters_stay_values(environment):
    values = {"less": -1, "exact": Decimal("1E+2"), "yes": True, "none": None, "day": date(2025, 3, 10)}
    assert query(environment, "SELECT 1-@less, @exact, @yes, @none, @day", **values) == [
        ("2", "100", "1", None, "2025-03-10")
    ]
    with pytest.raises(Stop, match="line break"):
        query(environment, "SELECT @text", text="a\nenduse")


def test_a_failed_query_stops_and_a_slow_one_is_cancelled(environment, tenant):
    with pytest.raises(Transient, match="took over 1 s"):
        query(environment, "SELECT * FROM slow", timeout=1)
    assert tenant.executions == {}
    with pytest.raises(Stop, match="no such table: absent"):
        query(environment, "SELECT * FROM absent")


def test_a_view_makes_a_value_map(environment, tenant, prices):
    assert read_view_map(environment, "prices", "name", "price") == {"O'Neil": "1.10", "007": "", 'a,\n"b"': "3"}
    tenant.database.execute("INSERT INTO prices VALUES ('007', '2')")
    with pytest.raises(Stop, match='more than one "price" for "007"'):
        read_view_map(environment, "prices", "name", "price")
    with pytest.raises(Stop, match="cannot be a Luminesce view"):
        read_view_map(environment, "prices; SELECT 1", "name", "price")


def test_a_local_book_s_view_is_a_file(tmp_path):
    environment = Environment(tmp_path, local=tmp_path)
    with pytest.raises(Stop, match=r"needs .*views/Codes.csv"):
        read_view_map(environment, "Codes", "In", "Out")
    (tmp_path / "views").mkdir()
    (tmp_path / "views/Codes.csv").write_text("In,Out\n01,NA\n")
    assert read_view_map(environment, "Codes", "In", "Out") == {"01": "NA"}


@pytest.mark.parametrize(
    ("path", "settings", "expected"),
    [
        ("portfolios", {"scope": "Acme", "portfolioCodes": ["B"], "propertyKeys": [LINK]}, {"code": "B", LINK: "b"}),
        ("Instruments", {"scope": "Private", "propertyKeys": [SECTOR]}, {"name": "Share 4", SECTOR: None}),
        (
            "holdings",
            {"portfolioCodes": ["A"]},
            {"luid": ONE, "units": "1.5", STRATEGY: "Long", "effectiveAt": "2026-03-02T23:59:59.999999Z"},
        ),
        (
            "transactions",
            {"fromDate": "2025-03-11"},
            {"transactionId": "T2", "transactionDate": "2025-03-11T00:00:00Z"},
        ),
    ],
)
def test_either_book_is_a_source(book, workspace, tmp_path, path, settings, expected):
    list(book.upsert_transactions([rows(trade("T1"), trade("T2", "B", transaction_date=TUESDAY))], []))
    list(book.write_holdings("Set", [rows(lot(ONE, Decimal("1.5"), **{STRATEGY: "Long"}))], [STRATEGY], []))
    out = write(destination={"type": "Local", "path": str(tmp_path / "out.json")})
    workspace.book = tmp_path
    outcome = workspace.run(pipeline(read(path, sourceType="Lusid", **settings), out), is_local=hasattr(book, "folder"))
    assert outcome.status == "Completed", outcome.messages
    [record] = json.loads((tmp_path / "out.json").read_text())
    assert record.items() >= expected.items()


def test_a_source_must_name_what_the_book_has(workspace):
    with pytest.raises(DefinitionError, match='"path" is one of "portfolios"'):
        workspace.run(pipeline(read("trades", sourceType="Lusid"), write()))
    outcome = workspace.seed(SEED).run(pipeline(read("holdings", sourceType="Lusid", portfolioCodes=["Z"]), write()))
    assert 'no portfolio "Z"' in outcome.messages
