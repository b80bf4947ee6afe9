import pytest
from hypothesis import given
from hypothesis import strategies as st

from airflow_rcf.settings.errors import Stop


def fix(body, version="FIX.4.4"):
    """`~` in the body stands for SOH."""
    message = f"8={version}~9={len(body.encode())}~{body}".replace("~", "\x01")
    return f"{message}10={sum(message.encode()) % 256:03}\x01"


FILL = fix("35=8~17=E1~453=2~448=AAA~452=1~448=BBB~452=3~32=5~9001=x~")


@pytest.mark.parametrize("separator", ["\x01", "|", "^A"])
def test_fields_go_by_name_and_groups_join(read, separator):
    result = read("Fix", f"# a log\n20250310-09:00:00 : {FILL}\n".replace("\x01", separator))
    assert result.is_whole
    assert (
        result.records[0].items() >= {"PartyID": "AAA|BBB", "PartyRole": "1|3", "LastQty": "5", "Tag9001": "x"}.items()
    )


def test_a_member_that_lacks_a_field_keeps_its_place(read):
    result = read("Fix", fix("35=8~453=3~448=A~447=D~448=B~448=C~452=3~802=1~523=s~32=5~"))
    assert [result[name] for name in ("PartyIDSource", "PartyRole", "LastQty")] == [["D||"], ["||3"], ["5"]]


def test_older_names_and_tags_can_be_read(read):
    result = read("Fix", fix("35=8~32=5~", "FIX.4.2"), ["LastShares", "Tag32"])
    assert result["LastShares"] == result["Tag32"] == ["5"]


def test_a_data_field_may_hold_separators(read):
    result = read("Fix", fix("35=8~354=7~355=a~55=bc~55=IBM~"))
    assert (result["EncodedText"], result["Symbol"]) == (["a\x0155=bc"], ["IBM"])


def test_damaged_messages_fail_alone(read):
    damaged = [FILL.replace("E1", "E2"), FILL.replace("E1", "E11"), FILL[:30], FILL[20:], fix("35=8~oops~")]
    result = read("Fix", "".join(f"{message}\n{FILL}\n" for message in damaged))
    assert (list(result.faults), result.lines) == ([1, 3, 5, 7, 9], [2, 4, 6, 8, 10])
    assert "checksum" in result.faults[1]


def test_a_file_cut_anywhere_in_a_message_is_not_whole(read):
    for end in range(1, len(FILL) - 1):
        result = read("Fix", FILL + FILL[:end])
        assert (result["ExecID"], len(result.faults)) == (["E1"], 1), end


def test_only_some_types(read):
    assert read("Fix", fix("35=0~") + FILL, messageTypes=["8"])["MsgType"] == ["8"]


def test_other_text_is_refused(read):
    with pytest.raises(Stop, match="no FIX message"):
        read("Fix", "a,b\n")


@given(
    st.lists(st.dictionaries(st.sampled_from(["1", "55", "58", "9001"]), st.text("a=é|8\n ", min_size=1)), min_size=1)
)
def test_messages_survive(read, messages):
    text = "".join(fix("35=8~" + "".join(f"{tag}={value}~" for tag, value in fields.items())) for fields in messages)
    result = read("Fix", text)
    for tag, name in {"1": "Account", "55": "Symbol", "58": "Text", "9001": "Tag9001"}.items():
        assert result[name] == [fields.get(tag) for fields in messages]
