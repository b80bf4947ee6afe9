import threading

import pytest
from harness import pipeline, processor, read, write

from airflow_rcf.settings.errors import DefinitionError

ROWS = "Id,Ccy,Region\n1, usd ,old\n2,JPY,kept\n3,,\n"
REGIONS = {"keyField": "Ccy", "staticMap": {"USD": {"Region": "Americas", "Rate": 1.25}}}


def enriched(workspace, rows=ROWS, **config):
    ran = workspace.run(pipeline(read(), processor("Enrichment", **config), write()), rows)
    return ran, workspace.exported() if (workspace.drive / "out.json").exists() else None


@pytest.mark.parametrize(
    ("config", "regions"),
    [
        ({}, ["Americas", "kept", None]),
        ({"onNoMatch": "Default", "defaultValues": {"region": "Other"}}, ["Americas", "Other", "Other"]),
    ],
)
def test_a_static_map(workspace, config, regions):
    _, rows = enriched(workspace, **REGIONS, **config)
    assert [(row["Region"], row["Rate"]) for row in rows] == list(zip(regions, ["1.25", None, None], strict=True))


def test_fail_stops_the_run_and_names_the_record(workspace):
    ran, rows = enriched(workspace, **REGIONS, onNoMatch="Fail")
    assert (rows, '/in.csv:3: Enrichment-1 has no match for Ccy "JPY"' in ran.messages) == (None, True)


def test_a_failed_key_fails_only_its_record(workspace):
    key = processor("MapTransform", valueSources=[{"name": "Key", "mathematicalExpression": "Qty * 1"}])
    enrich = processor("Enrichment", keyField="Key", staticMap={"1": {"Name": "one"}})
    ran = workspace.run(pipeline(read(), key, enrich, write(columnOrder=["Name"])), "Qty\n1\nx\n")
    assert (workspace.exported(), list(ran.failures)) == ([{"Name": "one"}], [3])


def api(server, **config):
    mappings = [{"source": "issuer.size", "target": "Size"}]
    return {
        "enrichmentSource": "Api",
        "connectionId": server.id,
        "url": "/s/{key}",
        "keyField": "Ccy",
        "fieldMappings": mappings,
    } | config


def test_an_api_is_called_once_for_each_key_and_several_at_a_time(workspace, http_api):
    together = threading.Barrier(3)

    def answer(request):
        together.wait(30)
        return (
            b'{"data": [{"issuer": {"size": 0.10000000000000000001}}]}' if request.path == "/s/USD" else (404, {}, {})
        )

    http_api.answer = answer
    _, rows = enriched(workspace, "Ccy\nUSD\nusd\n../x?y\n..\n USD\n", **api(http_api, resultPath="data"))
    assert [row["Size"] for row in rows] == ["0.10000000000000000001", None, None, None, "0.10000000000000000001"]
    assert sorted(request.path for request in http_api.requests) == ["/s/..%2Fx%3Fy", "/s/USD", "/s/usd"]


@pytest.mark.parametrize(
    ("answer", "says"),
    [((500, {}, {}), "500"), ([{"a": 1}, {"a": 2}], "one object"), (b"<html>", "not JSON")],
)
def test_a_bad_answer_is_not_taken_for_no_match(workspace, http_api, answer, says):
    http_api.answer = lambda request: answer
    ran, rows = enriched(workspace, **api(http_api, maxRetries=0))
    assert (rows, says in ran.messages) == (None, True)


@pytest.mark.parametrize("url", ["https://{key}.example.test/a", "https://example.test{key}", "/s"])
def test_a_key_cannot_choose_the_host(workspace, http_api, url):
    with pytest.raises(DefinitionError, match="path or query"):
        workspace.start(pipeline(read(), processor("Enrichment", **api(http_api, url=url))))
