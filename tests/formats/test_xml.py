import pytest
from hypothesis import given
from hypothesis import strategies as st

from airflow_rcf.settings.errors import Stop

STATEMENTS = """
<?xml version="1.0" encoding="UTF-8"?>
<c:Document xmlns:c="urn:c" xmlns="urn:d">
  <Stmt id="S1">
    <Ntry><Amt Ccy="EUR">8.85</Amt><Ref>a</Ref><!-- and --><Ref>b &amp; c</Ref></Ntry>
    <Ntry><Amt Ccy="USD">007</Amt></Ntry>
    <Acct><IBAN>NL1</IBAN></Acct>
  </Stmt>
  <Stmt id="S2"><Acct><IBAN>NL2</IBAN></Acct><Ntry><Amt>1</Amt></Ntry></Stmt>
  <Other><Ntry><Amt>9</Amt></Ntry></Other>
</c:Document>
"""


@pytest.fixture(params=[16, 1 << 20])
def any_block(request, monkeypatch):
    monkeypatch.setattr("airflow_rcf.formats.xml._BLOCK", request.param)
    monkeypatch.setattr("airflow_rcf.formats.xml._OPENING", 100)


@pytest.mark.usefixtures("any_block")
def test_records_are_found_by_the_end_of_their_path(read):
    result = read("Xml", STATEMENTS, recordPath="stmt/Ntry")
    assert result.records == [
        {"Amt": "8.85", "Amt.Ccy": "EUR", "Ref": "a|b & c"},
        {"Amt": "007", "Amt.Ccy": "USD"},
        {"Amt": "1"},
    ]
    assert result.lines == [5, 6, 9]


@pytest.mark.usefixtures("any_block")
def test_ancestors_give_values_from_before_and_after(read):
    result = read("Xml", STATEMENTS, recordPath="Stmt/Ntry", ancestorFields=["Stmt.id", "Stmt.Acct.IBAN"])
    assert (result["Stmt.id"], result["Stmt.Acct.IBAN"]) == (["S1", "S1", "S2"], ["NL1", "NL1", "NL2"])


def test_by_default_the_records_are_under_the_root(read):
    result = read("Xml", '<a><b n="1"/><b><n>2</n></b></a>')
    assert (result["n"], result.lines) == (["1", "2"], [1, 2])


def test_a_file_cut_anywhere_is_not_whole(read):
    whole = read("Xml", STATEMENTS, recordPath="Ntry").records
    for end in range(STATEMENTS.index("<Stmt"), len(STATEMENTS) - 1, 5):
        result = read("Xml", STATEMENTS[:end], recordPath="Ntry")
        assert result.cut_off
        assert result.records == whole[: len(result.records)]


def test_the_last_whole_record_before_a_cut_is_kept(read):
    assert read("Xml", "<a><b><n>1</n></b><b><n>2</n></b><b><n>3")["n"] == ["1", "2"]


@pytest.mark.parametrize("encoding", ["utf-16", "iso-8859-1"])
def test_the_declared_encoding_is_used(read, encoding):
    assert read("Xml", f'<?xml version="1.0" encoding="{encoding}"?><a><b n="é"/></a>'.encode(encoding))["n"] == ["é"]


def test_an_undeclared_encoding_needs_the_setting(read):
    content = '<a><b n="1"/><b n="é"/></a>'.encode("cp1252")
    assert "Set encoding" in read("Xml", content).cut_off
    assert read("Xml", content, encoding="cp1252")["n"] == ["1", "é"]


def test_entities_are_not_resolved(read, tmp_path):
    (tmp_path / "other").write_text("private")
    with pytest.raises(Stop, match="never resolved"):
        read("Xml", f'<!DOCTYPE a [<!ENTITY e SYSTEM "{(tmp_path / "other").as_uri()}">]><a><b>&e;</b></a>')


def test_a_quiet_day_warns_and_a_wrong_path_stops(read):
    assert read("Xml", "<Doc><Stmt><Bal/><Bal/></Stmt></Doc>", recordPath="Stmt/Ntry").warnings
    assert read("Xml", "<Trades/>", recordPath="Trade").records == []
    for path in ("Stmt/Ntrys", "Statement/Ntry", "Entry"):
        with pytest.raises(Stop, match="Stmt/Ntry"):
            read("Xml", STATEMENTS, recordPath=path)


@given(st.lists(st.text("a<>&\"'é\n\r]", min_size=1).map(lambda text: f"x{text}x"), min_size=1))
def test_what_is_written_reads_back(read, write, texts):
    assert read("Xml", write("Xml", {"T": texts}, prettyPrint=True)[0])["T"] == texts


def test_text_after_a_child_is_read(read):
    assert read("Xml", "<a><b><Name><Flag/>Acme <i>x</i> Ltd</Name></b></a>")["Name"] == ["Acme Ltd"]
