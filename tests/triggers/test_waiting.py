from types import SimpleNamespace

import pytest
from harness import pipeline, read, write

from airflow_rcf.reporting.report import write_report
from airflow_rcf.settings.errors import Stop
from airflow_rcf.triggers.waiting import has_arrived, wait_for_files


def test_waiting_in_one_process_ends_when_the_marker_comes(workspace, monkeypatch):
    run = workspace.start(pipeline(read(fileAvailabilityMarker="*.cntl"), write()))
    with pytest.raises(Stop, match=r"marker file /\*.cntl has not come"):
        wait_for_files(run, run.steps[0], 0)
    assert "/*.cntl" in write_report(run).message
    clock = SimpleNamespace(monotonic=lambda: 0, sleep=lambda seconds: workspace.put({"in.cntl": ""}))
    monkeypatch.setattr("airflow_rcf.triggers.waiting.time", clock)
    wait_for_files(run, run.steps[0], 600)
    assert has_arrived(run, run.steps[0], is_last_look=True)


def test_neither_a_marker_nor_a_partial_upload_is_the_data(workspace):
    run = workspace.start(pipeline(read("/in*", fileAvailabilityMarker="in.cntl", waitForFile=True), write()))
    workspace.put({"in.cntl": "", "in.csv.filepart": ""})
    assert not has_arrived(run, run.steps[0], is_last_look=False)
    workspace.put({"in.csv": ""})
    assert has_arrived(run, run.steps[0], is_last_look=False)


@pytest.mark.parametrize("kind", ["Sftp", "S3"])
def test_a_marker_is_seen_on_a_server(request, workspace, tmp_path, kind):
    server = request.getfixturevalue(kind.lower())
    root = f"s3://{server.new_bucket()}/in" if kind == "S3" else str(tmp_path / "in")
    source = read("a.csv", sourceType=kind, connectionId=server.id, rootPath=root, fileAvailabilityMarker="*.cntl")
    run = workspace.start(pipeline(source, write()))
    step = run.steps[0]
    assert not has_arrived(run, step, is_last_look=False)
    (marker := tmp_path / "marker").touch()
    with step.processor.source.open(run.environment) as files:
        files.upload(marker, step.processor.source.locate("a.cntl"))
    assert has_arrived(run, step, is_last_look=False)
