import pytest
from harness import (
    APPLE,
    find_instruments,
    find_portfolios,
    load_holdings,
    pipeline,
    positions,
    read,
    trades_feed,
)

from airflow_rcf.settings.errors import Stop


def test_overrides_tune_a_run_and_cannot_point_it_elsewhere(workspace):
    assert (
        workspace.run(trades_feed(), overrides={"ingest-1:allowNoFiles": "true", "Ingest-1:batchSize": "5"}).status
        == "Completed"
    )
    for key in ("Ingest-1:path", "Ingest-1:rootPath", "PortfolioResolver-1:scope"):
        with pytest.raises(Stop, match="cannot be set for a run"):
            workspace.start(trades_feed(), overrides={key: "other"})


@pytest.mark.parametrize("expects_all", [True, False])
def test_an_override_of_a_resolver_reaches_the_sink_after_it(workspace, expects_all):
    definition = pipeline(
        read(), find_portfolios(expectAllPortfolios=not expects_all), find_instruments(), load_holdings()
    )
    overrides = {"PortfolioResolver-1:expectAllPortfolios": str(expects_all).lower()}
    run = workspace.run(definition, positions(("GROWTH", APPLE, 1)), overrides=overrides)
    assert (run.status == "Errored", 'No record mentions "Fund/INCOME"' in run.messages) == (expects_all, expects_all)
