from decimal import Decimal

import pytest
from harness import APPLE, BP, find_instruments, find_portfolios, load_holdings, pipeline, positions
from harness import read as ingest
from hypothesis import given
from hypothesis import strategies as st

from airflow_rcf.settings.errors import Stop


def message(kind, *lines):
    header = f"{{1:F01BANKGB2LAXXX0000000000}}{{2:O{kind}1200250310CUSTUS33AXXX00000000002503101200N}}"
    return "\r\n".join([header + "{3:{108:R1}}{4:", *lines, "-}{5:{CHK:123}}\r\n"])


def block(name, *lines):
    return "\r\n".join([f":16R:{name}", *lines, f":16S:{name}"])


def general(page="1/ONLY", account="00123", function="NEWM"):
    return block("GENL", f":28E:{page}", f":23G:{function}", ":98A::STAT//20250310", f":97A::SAFE//{account}")


def holdings(*positions, **about):
    return message(535, general(**about), block("SUBSAFE", *positions))


def cash(*lines, opening="F:C241231EUR100,", closing="F:C250102EUR100,", page="7/1"):
    return "\n".join([":20:S", ":25:NL1", f":28C:{page}", f":60{opening}", *lines, f":62{closing}", "-", ""])


def has(record, **fields):
    return {name: record.get(name) for name in fields} == fields


SHARE = block(
    "FIN",
    ":35B:ISIN US0378331005",
    "APPLE",
    ":93B::AGGR//UNIT/300,",
    ":19A::HOLD//NOK12,5",
    block("SUBBAL", ":93B::AGGR//UNIT/50,"),
)
BOND = block(
    "FIN", ":35B:ISIN GB00B24FF097", ":90A::MRKT//PRCT/98,5", ":93B::AGGR//FAMT/N5000,", ":19A::HOLD//NGBP4925,"
)


def test_a_record_for_each_holding(read):
    share, bond = read("SwiftMt", holdings(SHARE, BOND)).records
    assert has(share, MessageType="535", Sender="CUSTUS33XXX", Account="00123", StatementDate="2025-03-10")
    assert has(share, Isin="US0378331005", Description="APPLE", Quantity="300", Amount="12.5", Currency="NOK")
    assert has(share, **{"SUBBAL/93B:AGGR": "UNIT/50,", "GENL/28E": "1/ONLY", "Block3/108": "R1"})
    assert has(bond, Quantity="-5000", QuantityType="FAMT", Price="98.5", PriceType="PRCT", Amount="-4925")


def test_a_sub_account_is_its_holdings_account(read):
    text = message(535, general(), block("SUBSAFE", ":97B::SAFE//ABRD/9", SHARE), block("SUBSAFE", BOND))
    assert read("SwiftMt", text)["Account"] == ["9", "00123"]


def test_a_damaged_holding_fails_alone(read):
    result = read("SwiftMt", holdings(SHARE.replace("300,", "3O0,"), BOND))
    assert (result["Quantity"], result.faults) == (["-5000"], {9: 'The field :93B: cannot be "UNIT/3O0,".'})


@pytest.mark.parametrize(
    "damaged",
    [
        holdings(SHARE).replace(":16S:FIN\r\n", ""),
        holdings(SHARE).replace(":16S:SUBSAFE\r\n", ""),
        holdings(SHARE)[:250] + "\n",
        holdings(SHARE)[:40] + "\n",
        holdings(SHARE)[150:],
        holdings(SHARE, function="CANC"),
    ],
    ids=range(6),
)
def test_a_damaged_message_fails_alone(read, damaged):
    result = read("SwiftMt", damaged + "$\r\n" + holdings(BOND, account="2"))
    assert (result["Account"], len(result.faults)) == (["2"], 1)


def test_a_file_cut_anywhere_is_not_whole(read):
    first, second = holdings(BOND), holdings(SHARE, account="2")
    for end in range(1, second.index("-}") + 2, 3):
        result = read("SwiftMt", first + second[:end])
        assert (result["Quantity"], bool(result.cut_off)) == (["-5000"], True), end


@pytest.mark.parametrize(
    ("pages", "is_whole"),
    [
        (["1/MORE", "2/LAST"], True),
        (["2/LAST", "1/MORE"], True),
        (["1/MORE"], False),
        (["2/LAST"], False),
        (["1/MORE", "3/LAST"], False),
        (["1/ONLY", "1/ONLY"], False),
    ],
)
def test_every_page_must_be_there_once(read, pages, is_whole):
    assert read("SwiftMt", "".join(holdings(SHARE, page=page) for page in pages)).is_whole == is_whole


def test_a_record_for_each_transaction(read):
    details = block(
        "TRANSDET",
        ":36B::PSTA//UNIT/2,5",
        ":19A::PSTA//NEUR9,",
        ":22H::REDE//RECE",
        ":98A::SETT//20250305",
        ":98C::ESET//20250306120000",
        ":98A::TRAD//20250303",
    )
    postings = [block("TRAN", block("LINK", f":20C::RELA//T{n}"), details) for n in (1, 2)]
    period = block("GENL", ":28E:1/ONLY", ":69A::STAT//20250301/20250310", ":97A::SAFE//1")
    result = read("SwiftMt", message(536, period, block("SUBSAFE", block("FIN", ":35B:ISIN US1", *postings))))
    assert result["Reference"] == ["T1", "T2"]
    assert has(result.records[0], Isin="US1", Quantity="2.5", Amount="-9", Direction="RECE", StatementDate="2025-03-10")
    assert has(result.records[0], TradeDate="2025-03-03", SettlementDate="2025-03-06")


def test_a_confirmation_takes_the_clients_account_and_the_net_amount(read):
    parties = [block("CONFPRTY", f":95P::{role}//BIC", f":97A::SAFE//{role}1") for role in ("SELL", "BUYR")]
    details = block(
        "CONFDET", ":90B::DEAL//ACTU/USD10,5", ":22H::BUSE//BUYI", *parties, ":36B::CONF//UNIT/4,", ":35B:ISIN US1"
    )
    amounts = block("SETDET", block("AMT", ":19A::EXEC//USD1,"), block("AMT", ":19A::SETT//USD43,"))
    (record,) = read("SwiftMt", message(515, block("GENL", ":20C::SEME//C1", ":23G:CANC"), details, amounts)).records
    assert has(record, Account="BUYR1", Price="10.5", Quantity="4", Amount="43", Reference="C1", Function="CANC")


@pytest.mark.parametrize(
    ("kind", "sequence", "qualifier"),
    [(541, "FIAC", "SETT"), (545, "FIAC", "ESTT"), (548, "SETTRAN", "SETT"), (537, "TRANSDET", "PSTA")],
)
def test_settlement_messages(read, kind, sequence, qualifier):
    details = block(sequence, f":36B::{qualifier}//FAMT/100,", ":97A::SAFE//OURS")
    others = block("SETDET", block("SETPRTY", ":97A::SAFE//THEIRS"), block("AMT", f":19A::{qualifier}//EUR99,"))
    (record,) = read("SwiftMt", message(kind, block("TRADDET", ":35B:ISIN DE1"), details, others)).records
    assert has(record, Account="OURS", Isin="DE1", Quantity="100", Amount="99", Currency="EUR")


def test_payments_and_other_types_in_a_batch(read):
    batch = [
        message(103, ":20:P1", ":32A:250310USD1814,28", ":50K:/111", "A NAME", ":59:/222"),
        message(202, ":20:P2", ":32A:250311EUR5,", ":53B:/D/333", ":58A:/444", "BIC"),
        message(599, ":20:N", ":79:ONE", "TWO"),
    ]
    customer, bank, note = read("SwiftMt", "$\r\n".join(batch)).records
    assert has(
        customer, ValueDate="2025-03-10", Currency="USD", Amount="1814.28", Account="111", BeneficiaryAccount="222"
    )
    assert has(bank, Amount="5", Account="333", BeneficiaryAccount="444")
    assert has(note, MessageType="599", **{"79": "ONE\nTWO"})


def test_statement_lines_are_signed_and_dated(read):
    lines = [
        ":61:2412310102DR6,N024REF//B1",
        ":86:FEE",
        ":61:2501021231RC4,NTRFX",
        ":61:250102    RD3,NTRFX",
        ":61:250102CD7,NTRFX",
    ]
    result = read("SwiftMt", cash(*lines))
    assert (result["Amount"], result.warnings) == (["-6", "-4", "3", "7"], [])
    assert result["EntryDate"] == ["2025-01-02", "2024-12-31", None, None]
    assert has(result.records[0], MessageType="940", Account="NL1", Currency="EUR", Narrative="FEE", BankReference="B1")


def test_an_impossible_date_fails_its_line(read):
    result = read("SwiftMt", cash(":61:250230D1,NTRFX", ":61:250228C1,NTRFX"))
    assert (result["Amount"], result.faults) == (["1"], {5: '"250230" is not a date.'})


def test_lines_that_do_not_add_up_warn(read):
    assert "lead to 101" in read("SwiftMt", cash(":61:250102C1,NTRFX")).warnings[0]


def test_cash_pages_must_follow_each_other(read):
    middle = "M:C250102EUR100,00"
    pages = [cash(closing=middle), cash(opening=middle, closing=middle, page="7/2"), cash(opening=middle, page="7/3")]
    assert read("SwiftMt", "".join(pages)).is_whole
    for lost in range(3):
        assert read("SwiftMt", "".join(pages[:lost] + pages[lost + 1 :])).cut_off
    assert not read("SwiftMt", cash(":61:250102C1,NTRFX").partition(":62")[0]).is_whole


def test_an_interim_report_has_no_balances(read):
    text = message(942, ":25:NL1", ":34F:CHF0,", ":13D:2503101200+0100", ":61:250310ED5,NTRFX")
    assert has(read("SwiftMt", text).records[0], Currency="CHF", Amount="-5", StatementDate="2025-03-10")


def test_bare_holdings(read):
    assert read("SwiftMt", "\n".join([general(), block("SUBSAFE", SHARE), general(account="2"), BOND]))["Account"] == [
        "00123",
        "2",
    ]


def test_other_text_is_refused(read):
    with pytest.raises(Stop, match="no SWIFT message"):
        read("SwiftMt", "a,b\n")


@given(st.lists(st.decimals(-(10**12), 10**12, places=2), min_size=1))
def test_amounts_survive(read, amounts):
    lines = [f":61:250102{'D' if amount < 0 else 'C'}{abs(amount)}NTRFX".replace(".", ",") for amount in amounts]
    assert list(map(Decimal, read("SwiftMt", cash(*lines))["Amount"])) == amounts


def test_an_indented_statement_line_is_not_lost(read):
    text = cash(":61:250102C5,NTRFA", ":86:FIRST", " :61:250102D5,NTRFB")
    assert read("SwiftMt", text)["Amount"] == ["5", "-5"]


def test_a_face_amount_is_preferred_to_an_amortised_one(read):
    bond = block("FIN", ":35B:ISIN GB00B24FF097", ":93B::AGGR//AMOR/4000,", ":93B::AGGR//FAMT/5000,")
    assert read("SwiftMt", holdings(bond))["Quantity"] == ["5000"]


@pytest.mark.parametrize(("mode", "status", "apple"), [("Set", "Errored", 1), ("Adjust", "Completed", 300)])
def test_a_statement_of_changes_zeroes_nothing(workspace, mode, status, apple):
    resolvers = find_portfolios(), find_instruments()
    workspace.run(pipeline(ingest(), *resolvers, load_holdings()), positions(("GROWTH", APPLE, 1), ("GROWTH", BP, 2)))
    changes = holdings(SHARE, account="GROWTH").replace(":23G:NEWM", ":23G:NEWM\r\n:22F::CODE//DELT")
    run = workspace.run(
        pipeline(ingest(parserType="SwiftMt"), *resolvers, load_holdings(mode, unitsSource="Quantity")), changes
    )
    assert (run.status, workspace.holdings) == (status, {("GROWTH", APPLE): apple, ("GROWTH", BP): 2})
    assert ("Load it with Adjust" in run.messages) == (mode == "Set")
