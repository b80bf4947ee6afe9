"""A dataflow that writes everything ends the same on a tenant that misbehaves, or names what is missing."""

import json

import pytest
from fake_tenant import Fault, Tenant
from fake_tenant.drive import put
from fake_tenant.entities import define_task
from fake_tenant.portfolios import plant
from fake_tenant.signing_in import oauth
from harness import (
    APPLE,
    BP,
    SEED,
    csv,
    find_instruments,
    find_portfolios,
    load_holdings,
    load_trades,
    pipeline,
    processor,
    read,
    trades,
    write,
)
from processors.test_entity_sinks import brokers, firms, limits, quotes, tasks

from airflow_rcf.flows.executor.steps import execute_step
from airflow_rcf.reporting.report import write_report
from airflow_rcf.runtime.in_process import run_all

FILE = csv(
    "Ref,Account,Isin,Qty,Day,Code,Name,Limit,Mid",
    f"T1,GROWTH,{APPLE},1,2026-03-02,F1,First,1.5,10",
    f"T2,INCOME,{BP},2,2026-03-02,F2,Second,2,20.25",
    "T3,INCOME,XS0000000001,3,2026-03-02,F3,Third,3,30",
    f"T0,GROWTH,{APPLE},0,2026-03-02,F1,First,1.5,10",
)
SINKS = [
    processor(
        "UpsertInstrument",
        identifierMappings=[{"type": "Isin", "source": "Isin"}],
        nameSource="Name",
        propertyMappings=[{"key": "Instrument/Acme/Limit", "source": "Limit", "dataType": "Number"}],
    ),
    load_trades(cancelWhen="Qty eq 0"),
    load_holdings(currency="USD", subHoldingKeys=[{"key": "Transaction/Acme/Firm", "source": "Code"}]),
    processor("UpsertPortfolioProperties", propertyMappings=[{"key": "Portfolio/Acme/Firm", "source": "Code"}]),
    quotes(),
    firms(),
    brokers(fieldSchema=[{"name": "limit", "type": "Decimal"}]),
    limits(),
    tasks(),
]
EVERYTHING = pipeline(
    read(),
    find_portfolios(),
    *(sink | {"config": sink["config"] | {"continueAfterSink": True}} for sink in SINKS),
    write("/out/all.json"),
)
TRADES = pipeline(read(), find_portfolios(), find_instruments(), load_trades())


class Forgetful(set):
    """Each token works for three calls."""

    uses = 0

    def __contains__(self, token):
        self.uses += 1
        if self.uses % 4 == 0:
            self.discard(token)
        return super().__contains__(token)


def load_everything(workspace, monkeypatch, fault=None, tokens=None):
    with Tenant() as tenant:
        monkeypatch.setenv("AIRFLOW_CONN_LUSID_DEFAULT", tenant.connection(**oauth(tenant), concurrency=1))
        plant(tenant, SEED)
        define_task(tenant, "Ops", "Review", limit="Decimal")
        put(tenant, "/in.csv", trades(("T0", 9)).encode())
        workspace.run(TRADES, is_local=False)
        put(tenant, "/in.csv", FILE.encode())
        tenant.faults += [Fault(".", times=10**6, spares_repeats=True, **fault)] if fault else []
        tenant.tokens = tenant.tokens if tokens is None else tokens
        outcome = workspace.run(EVERYTHING, is_local=False)
    assert (outcome.status, outcome.counts) == ("Completed", {"loaded": 4}), outcome.messages
    kept = ("portfolios", "instruments", "quotes", "legal_entities", "custom_entities", "data_points", "tasks")
    return {name: getattr(tenant, name) for name in kept} | {"file": json.loads(tenant.drive["/out/all.json"].content)}


def test_faults_that_pass_leave_the_book_as_a_clean_run_does(workspace, tenant, monkeypatch):
    clean = load_everything(workspace, monkeypatch)
    assert list(clean["portfolios"]["Fund", "GROWTH"].transactions) == ["T1"]
    assert all(clean.values())
    for fault in (
        {"status": 429},
        {"status": 429, "retry_after": 0},
        {"status": 500},
        {"status": 504, "after_commit": True},
        {"status": None, "after_commit": True},
    ):
        assert load_everything(workspace, monkeypatch, fault) == clean, fault
    assert load_everything(workspace, monkeypatch, tokens=Forgetful()) == clean


@pytest.fixture
def fund(tenant):
    plant(tenant, SEED)
    put(tenant, "/in.csv", trades(("T1", 1), ("BAD", 2), ("LARGE", 3), ("T4", 4, "INCOME", BP)).encode())
    return tenant


def test_the_report_names_the_line_of_each_record_that_lusid_did_not_load(workspace, fund):
    fund.poison, fund.needs_approval = "BAD", "LARGE"
    outcome = workspace.run(TRADES, is_local=False)
    assert (outcome.status, outcome.counts) == ("Errored", {"loaded": 2, "failed": 1, "pending": 1})
    assert {(one["line"], one["outcome"]) for one in outcome.problems} >= {(3, "failed")}
    assert "staged it for approval" in outcome.messages


def test_a_retry_sends_only_what_was_not_accepted(workspace, fund):
    fund.faults.append(Fault("POST .*/INCOME/transactions", 503, times=6))
    run = workspace.start(TRADES, is_local=False)
    assert workspace.result_of(run_all(run)).counts == {"loaded": 3, "pending": 1}
    execute_step(run, run.steps[-1])
    assert workspace.result_of(write_report(run)).counts == {"loaded": 4}
    assert len(fund.calls("POST .*/GROWTH/transactions")) == 1
    assert list(fund.portfolios["Fund", "INCOME"].transactions) == ["T4"]
