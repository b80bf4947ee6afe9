import json
import os
from pathlib import Path

import pytest
from harness import APPLE, BP, Workspace

FUND = """Example Equity Fund
Holdings as of,"Dec 30, 2022"
Launched,"May 15, 2000"

Ticker,Name,Weight (%),Quantity,Price,Currency,Accrual Date
AAPL,APPLE INC,60.5,"134,286.00",129.93,USD,-
MSFT,MICROSOFT CORP,39.5,"66,940.00",239.82,USD,-

Holdings are subject to change.
"""
TRADES = f"""Trade Ref;Account;Security Code;Side;Trade Date;Qty;Price;Ccy
T1;GROWTH;{APPLE};Buy;13.02.2026;1.200;84,25;EUR
T2;INCOME;{BP};Sell;02.03.2026;3;1.084,5;EUR
"""


@pytest.fixture
def init(rcf, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def call(name, text, *options):
        Path(name).write_text(text)
        os.utime(name, (1, 1))
        return rcf("init", name, *options)

    return call


def test_a_funds_holdings_load_by_the_commands_that_are_printed(init, rcf, tmp_path):
    workspace = Workspace(tmp_path)
    commands = init("fund.csv", FUND, "--scope", "Funds", "--portfolio", "EQ").out.partition("To try it:\n")[2]
    assert [rcf(*line.split()[1:]).status for line in commands.splitlines()] == [0, 0, 0]
    assert rcf("run", "fund.json", "--local", "book").status == 0
    rows = [(row["code"], row["effectiveAt"], row["units"]) for row in workspace.table("holdings")]
    assert rows == [("EQ", "2022-12-30T23:59:59Z", units) for units in (134286, 66940)]


def test_european_trades_get_their_separator_and_date_format(init, rcf, workspace):
    assert "loads transactions" in init("trades.csv", TRADES, "--scope", "Fund").out
    assert rcf("run", "trades.json", "--local", "book").status == 0
    rows = [(row["transactionDate"][:10], row["units"], str(row["price"])) for row in workspace.table("transactions")]
    assert rows == [("2026-02-13", 1200, "84.25"), ("2026-03-02", 3, "1084.5")]


def test_quotes_are_drafted_from_json(init, rcf, workspace):
    text = json.dumps({"prices": [{"isin": APPLE, "close": "1.5", "ccy": "USD", "date": "2026-03-02"}]})
    init("prices.json", text, "--scope", "Market", "--record-path", "prices")
    assert rcf("run", "prices_dataflow.json", "--local", "book").status == 0
    assert [str(row["value"]) for row in workspace.table("quotes")] == ["1.5"]


def test_what_cannot_be_guessed_is_marked_and_loads_nothing(init, rcf, workspace):
    printed = init("odd.csv", f"Isin,How many,Date\n{APPLE},5,01/02/2026\n")
    assert "Which column has the units?" in printed.out
    assert "does not prove how dates are written" in printed.out
    checked = rcf("check", "odd.json")
    assert checked.status == 0
    assert "warning: Still to decide: No column names the portfolio" in checked.err
    assert rcf("run", "odd.json", "--local", "book").status == 1


def test_nothing_is_written_over(init):
    Path("fund.json").write_text("mine")
    assert init("fund.csv", FUND).status == 2
    assert Path("fund.json").read_text() == "mine"


@pytest.mark.parametrize(("name", "text"), [("a.csv", ""), ("a.csv", "A,B\n"), ("a.xlsx", "text"), ("a.xml", "<a>")])
def test_a_sample_that_cannot_be_read_is_refused(init, name, text):
    printed = init(name, text)
    assert printed.status == 2
    assert name in printed.err
    assert not Path("a.json").exists()


def test_decimal_commas_do_not_pass_for_the_delimiter(init):
    rows = "".join(f"{APPLE};1,{at};84,2;157,7;EUR\n" for at in range(3))
    init("dutch.csv", f"Isin code;Volume;Koers;Bedrag;Valuta\n{rows}")
    ingest = json.loads(Path("dutch.json").read_text())["details"]["tasks"][0]["processors"][0]["config"]
    assert (ingest["delimiter"], ingest["decimalSeparator"]) == (";", ",")
