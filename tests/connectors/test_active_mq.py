import pytest
from fixtures._servers import free_port
from harness import pipeline, read, write

from airflow_rcf.settings.errors import Stop, Transient

NEW_RUN = {"keep": lambda name, file: None, "kept": lambda: iter(())}
BODIES = [b"%d\x00\xff" % number for number in range(12)]


@pytest.fixture
def drain(activemq, fetch):
    def drain(queue, **more):
        settings = {"connectionId": activemq.id, "idleSeconds": 2} | more
        return list(fetch("ActiveMQ", queue, **settings).files.values())

    return drain


@pytest.fixture
def waiting(drain):
    return lambda queue: drain(queue, request=NEW_RUN | {"is_dry": True}, idleSeconds=30)


def test_a_dry_run_takes_nothing_and_a_retry_sees_what_was_taken(activemq, drain, waiting):
    queue = activemq.new_queue(BODIES)
    assert waiting(queue) == BODIES
    assert drain(queue) == BODIES
    assert waiting(queue) == []
    activemq.send(queue, [b"late"])
    assert drain(f"/queue/{queue}") == [*BODIES, b"late"]


def test_what_cannot_be_kept_is_not_acknowledged(activemq, drain):
    def keep(name, file):
        raise Transient("The disk is full.")

    queue = activemq.new_queue(BODIES)
    with pytest.raises(Transient, match="disk is full"):
        drain(queue, request={"keep": keep})
    assert drain(queue) == BODIES


def test_a_selector_and_a_limit_leave_the_rest(activemq, drain, waiting):
    queue = activemq.new_queue([b"theirs"], desk="fx")
    activemq.send(queue, BODIES, desk="rates")
    assert drain(queue, selector="desk = 'rates'", maxMessages=10) == BODIES[:10]
    assert waiting(queue) == [b"theirs", *BODIES[10:]]


def test_each_fault_names_the_connection(activemq, drain):
    with activemq.variant("bus", password="wrong-word"), pytest.raises(Stop, match=r'"bus".*password is invalid'):
        drain("q", connectionId="bus")
    with activemq.variant("bus", port=free_port()), pytest.raises(Transient, match='"bus" could not reach'):
        drain("q", connectionId="bus")


@pytest.mark.parametrize("trial", [{"is_dry": True}, {"row_limit": 1}])
def test_a_trial_run_leaves_the_queue_as_it_was(activemq, workspace, waiting, trial):
    queue = activemq.new_queue(bodies := [b"A\n1\n", b"A\n2\n"])
    ingest = read(queue, sourceType="ActiveMQ", connectionId=activemq.id, idleSeconds=0.3)
    ran = workspace.run(pipeline(ingest, write()), **trial)
    assert ran.report.counts["read"] > 0
    assert waiting(queue) == bodies
