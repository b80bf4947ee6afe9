"""Planning a daily file asks a tenant a few things for each portfolio, however many rows the file has."""

import pytest
from fake_tenant.portfolios import plant
from harness import APPLE, BP, SEED, Workspace, csv, positions, read, tolerant_holdings, tolerant_trades

FUNDS = ("GROWTH", "INCOME")


@pytest.fixture
def reads(tenant, tmp_path):
    """Runs a day, and gives how many times each portfolio was read, on average."""
    plant(tenant, SEED)
    tenant.page_size = 5000
    workspace = Workspace(tmp_path)

    def run_day(feed, text, day):
        tenant.requests.clear()
        definition = feed(source=read(str(workspace.drive / "in.csv"), sourceType="Local"), currency="USD")
        assert workspace.run(definition, text, run_date=day, is_local=False).status == "Completed"
        return len(tenant.calls("GET .*/transactionportfolios/")) / len(FUNDS)

    return run_day


def test_a_day_of_trades(reads):
    def feed(currency, **config):
        return tolerant_trades(**config)

    for day in ("2026-03-02", "2026-03-03"):
        rows = ((f"{day}-{fund}-{number}", 1, fund, APPLE, day) for fund in FUNDS for number in range(80))
        count = reads(feed, csv("Ref,Qty,Account,Isin,Day", *rows), day)
    assert 1 <= count <= 3


def test_a_day_of_holdings(reads):
    for units, day in enumerate(("2026-03-02", "2026-03-03"), 1):
        count = reads(
            tolerant_holdings, positions(*((fund, isin, units) for fund in FUNDS for isin in (APPLE, BP))), day
        )
    assert 1 <= count <= 4
