import json
from pathlib import Path

import pytest
from harness import (
    APPLE,
    BP,
    SEED,
    find_instruments,
    find_portfolios,
    load_holdings,
    pipeline,
    positions,
    processor,
    read,
    write,
)

EXAMPLES = Path(__file__).parents[2] / "dags/dataflows"
REMOTE = read(
    "/{{SECRET:vault}}/POS_COBDATE:yyyyMMdd.csv", sourceType="Sftp", connectionId="none", fileAvailabilityMarker="done"
)
HOLDINGS = pipeline(REMOTE, find_portfolios(), find_instruments(), load_holdings())


@pytest.fixture
def beside(workspace):
    """Writes a definition, and files in its folder of cases. A dict is a case."""

    def make(definition, **files):
        (folder := (path := workspace.define(definition)).with_suffix(".cases")).mkdir(exist_ok=True)
        (folder / "seed.json").write_text(json.dumps(SEED))
        for name, content in files.items():
            if isinstance(content, dict):
                (folder / f"{name}.case.json").write_text(
                    json.dumps({"runDate": "2026-03-02", "seed": "seed.json"} | content)
                )
            else:
                (folder / f"{name}.csv").write_text(content)
        return path

    return make


def expected(path, case, kind):
    lines = (path.with_suffix(".cases") / f"{case}.expected.jsonl").read_text().splitlines()
    return [line[kind] for line in map(json.loads, lines) if kind in line]


def test_the_shipped_examples_pass_their_cases(rcf):
    printed = rcf("test", EXAMPLES)
    assert printed.status == 0, printed.out + printed.err


def test_a_case_fails_until_it_is_updated_and_again_when_the_mapping_changes(beside, rcf):
    path = beside(HOLDINGS, day={"input": "a.csv"}, a="Account,Isin,Qty,Other\n" + f"GROWTH,{APPLE},5,6\n")
    assert [rcf("test", path, *more).status for more in ([], ["--update"], [])] == [1, 0, 0]
    assert [row["units"] for row in expected(path, "day", "holdings")] == [5]
    beside(pipeline(REMOTE, find_portfolios(), find_instruments(), load_holdings(unitsSource="Other")))
    printed = rcf("test", path.parent)
    assert printed.status == 1
    assert [line[2] for line in printed.out.splitlines() if '"units"' in line] == ["-", "+"]


def test_a_case_starts_from_the_book_that_another_leaves(beside, rcf):
    second = {"input": "b.csv", "after": "first", "runDate": "2026-03-03"}
    files = {"a": positions(("GROWTH", APPLE, 5), ("INCOME", APPLE, 1)), "b": positions(("GROWTH", BP, 2))}
    path = beside(HOLDINGS, first={"input": "a.csv"}, second=second, **files)
    assert rcf("test", path, "--update", "--case", "second").out.endswith("1 of 1 passed.\n")
    assert [(row["code"], row["units"]) for row in expected(path, "second", "holdings")] == [
        ("GROWTH", 2),
        ("INCOME", 1),
    ]


def test_a_case_touches_nothing_outside(beside, rcf, tmp_path):
    (kept := tmp_path / "kept.csv").write_text("kept")
    here, there = ({"type": "Local", "path": str(file)} for file in (kept, tmp_path / "out.csv"))
    steps = (
        processor("Transfer", source=here, destination=there, deleteAfterTransfer=True),
        processor("Query", databaseType="Postgres", connectionId="none", query="SELECT 1"),
        processor(
            "Enrichment",
            enrichmentSource="Api",
            keyField="K",
            connectionId="none",
            url="/{key}",
            fieldMappings={"source": "v", "target": "V"},
        ),
        write(format="Csv", destination=there, transformPipeline="Gzip"),
    )
    path = beside(
        pipeline(*steps), day={"input": "a.csv", "lookups": {"Enrichment-1": {"k": {"V": "found"}}}}, a="K,N\nk,1\n"
    )
    assert rcf("test", path, "--update").status == 0
    assert [line["text"] for line in expected(path, "day", "export")] == ["K,N,V", "k,1,found"]
    assert kept.exists()
    assert not (tmp_path / "out.csv").exists()
    assert 'Give the answers for "Enrichment-1"' in rcf("test", beside(pipeline(*steps), day={"input": "a.csv"})).err


@pytest.mark.parametrize(
    ("case", "message"),
    [
        ({}, 'has no files for "load.Ingest-1"'),
        ({"input": "gone.csv"}, "there is no file"),
        ({"inputs": {"Ingest-9": "a.csv"}}, '"Ingest-9" does not name one source'),
        ({"input": "a.csv", "after": "day"}, "in a circle"),
        ({"imput": "a.csv"}, 'Did you mean "input"?'),
    ],
)
def test_a_broken_case_is_explained(beside, rcf, case, message):
    printed = rcf("test", beside(HOLDINGS, day=case, a=positions()))
    assert printed.status == 2
    assert message in printed.err


def test_having_no_case_does_not_pass(beside, rcf):
    assert rcf("test", beside(HOLDINGS)).status == 2


def test_an_expected_file_that_an_editor_has_laid_out_anew_still_holds(beside, rcf):
    path = beside(HOLDINGS, day={"input": "a.csv"}, a=positions(("GROWTH", APPLE, "5.5")))
    rcf("test", path, "--update")
    file = path.with_suffix(".cases") / "day.expected.jsonl"
    lines = (json.dumps(json.loads(line), sort_keys=True) for line in file.read_text().splitlines())
    text = "\ufeff" + "\r\n\r\n".join(lines)
    for units, status in (("5.50", 0), ("5.500000000000000001", 1)):
        file.write_text(text.replace("5.5", units), encoding="utf-8")
        assert rcf("test", path).status == status
