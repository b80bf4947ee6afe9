"""The Notification processor and TriggerEmail, against a real SMTP server."""

import csv
import json
import ssl
import subprocess
from uuid import uuid4

import pytest
from fixtures._servers import free_port, program
from fixtures.smtp import smtp_server
from harness import find_instruments, find_portfolios, load_trades, pipeline, processor, read, trades

from airflow_rcf.cli import main
from airflow_rcf.flows.executor.steps import execute_step
from airflow_rcf.notifications.dispatch import notify, send_notification_steps
from airflow_rcf.processors.notification import Notification
from airflow_rcf.reporting.report import write_report
from airflow_rcf.runtime.in_process import run_all
from airflow_rcf.runtime.load import load_dataflow
from airflow_rcf.settings.errors import DefinitionError

GOOD, BAD = trades(("T1", 5)), trades(("T1", 5), ("T2", "<b>five</b> {{Link}} é"))
STEPS = (read(), find_portfolios(), find_instruments(), load_trades())


@pytest.fixture
def me():
    return f"{uuid4().hex}@example.test"


def feed(**settings):
    return pipeline(*STEPS, processor("Notification", **settings))


def finish(workspace, definition, text, **options):
    if text:
        workspace.put({"in.csv": text})
    report = run_all(run := workspace.start(definition, **options))
    send_notification_steps(run, report)
    return run, report


@pytest.mark.parametrize(
    ("condition", "statuses"),
    [("Always", ["Errored", "Completed"]), ("OnSuccess", ["Completed"]), ("onfailure", ["Errored"])],
)
def test_it_is_sent_by_its_condition_even_if_the_run_never_got_to_it(workspace, smtp, me, condition, statuses):
    for text in (None, GOOD):
        finish(workspace, feed(to=me, subject="{{Status}}", sendCondition=condition), text)
    assert [mail["Subject"] for mail in smtp.sent_to(me)] == statuses


def test_every_setting_as_lusid_labels_it(workspace, smtp, me):
    labels = {"smtpServer": "127.0.0.1", "port": smtp.port, "useSslTls": False, "from": "Feeds <feeds@example.test>"}
    text = {"subject": "{{Dataflow}} COBDATE:dd/MM\r\nBcc: x@example.test", "body": "<h1>{{ failed }}</h1>{{Details}}"}
    to = {"To": f"a-{me}; b-{me}", "CC": [f"cc-{me}"], "BCC": [me]}
    finish(workspace, feed(**labels, **text, **to, htmlEmail=True, attachFlowSummary=True), BAD)
    (mail,) = smtp.sent_to(me)
    assert set(smtp.envelopes[-1].rcpt_tos) == {f"a-{me}", f"b-{me}", f"cc-{me}", me}
    assert (mail["From"], mail["Cc"], mail["Bcc"]) == ("Feeds <feeds@example.test>", f"cc-{me}", None)
    assert mail["Subject"] == "feed 02/03 Bcc: x@example.test"
    body = mail.get_body(["html"]).get_content()
    assert body.startswith("<h1>1</h1><pre>")
    assert "&lt;b&gt;five&lt;/b&gt; {{Link}} é" in body
    (summary,) = mail.iter_attachments()
    rows = list(csv.reader(summary.get_content().splitlines()))
    assert summary.get_filename() == "feed_2026-03-02_flow_summary.csv"
    assert {row[3]: row[4] for row in rows[1:6]} == dict(read="2", loaded="1", skipped="0", failed="1", pending="0")  # noqa: C408
    assert ["Ingest-1", "Ingest", "finished", "default", "2"] in rows


@pytest.mark.parametrize("at", range(5))
def test_it_can_stand_anywhere_and_changes_no_outcome(workspace, at):
    definition = pipeline(*STEPS[:at], processor("Notification", to="a@example.test"), *STEPS[at:])
    assert workspace.run(definition, BAD).counts == {"loaded": 1, "failed": 1}
    assert not load_dataflow(workspace.define(definition)).warnings


def test_it_is_sent_once_until_a_step_is_run_again(workspace, smtp, me):
    run, _ = finish(workspace, feed(to=me), GOOD)
    send_notification_steps(run, write_report(run))
    assert len(smtp.sent_to(me)) == 1
    execute_step(run, run.steps[-1])
    send_notification_steps(run, write_report(run))
    assert len(smtp.sent_to(me)) == 2


def test_a_dry_run_sends_nothing(workspace, smtp, me):
    run, report = finish(workspace, pipeline(*STEPS, processor("Notification"), mailTo=me), BAD, is_dry=True)
    notify(run, report, "")
    assert smtp.sent_to(me) == []


def test_one_mail_that_cannot_be_sent_stops_no_other_and_is_tried_again(workspace, smtp, me, caplog):
    mails = (
        {"connectionId": "later", "to": f"late-{me}"},
        {"to": "nobody@example.test"},
        {"to": f"nobody@a.test,{me}"},
    )
    with smtp.variant("later", port=free_port()):
        run, report = finish(workspace, pipeline(*STEPS, *(processor("Notification", **one) for one in mails)), GOOD)
    assert report.status == "Completed"
    assert caplog.text.count("was not sent") == 2
    assert 'refused "nobody@a.test"' in caplog.text
    with smtp.variant("later"):
        send_notification_steps(run, report)
    assert len(smtp.sent_to(me)) == len(smtp.sent_to(f"late-{me}")) == 1


def test_a_password_goes_only_to_a_server_that_is_trusted(workspace, me, tmp_path, monkeypatch, caplog):
    from aiosmtpd.smtp import AuthResult

    def authenticator(server, session, envelope, mechanism, given):
        return AuthResult(success=(given.login, given.password) == (b"feeds", b"mail-secret"), handled=False)

    request = (
        "req -x509 -newkey ed25519 -nodes -subj /CN=mail -addext subjectAltName=IP:127.0.0.1 -keyout key -out cert"
    )
    subprocess.run([program("openssl"), *request.split()], cwd=tmp_path, check=True, capture_output=True)
    (tls := ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)).load_cert_chain(tmp_path / "cert", tmp_path / "key")
    monkeypatch.setenv("AIRFLOW_CONN_MAILBOX", json.dumps({"conn_type": "generic", "password": "mail-secret"}))
    with smtp_server(
        "tls", tls_context=tls, require_starttls=True, auth_required=True, authenticator=authenticator
    ) as smtp:
        login = {"smtpHost": "127.0.0.1", "smtpPort": smtp.port, "username": "feeds", "password": "SECRET:mailbox"}
        run, report = finish(workspace, feed(**login, sender=me, to=me, body="SECRET:mailbox"), GOOD)
        assert "CERTIFICATE_VERIFY_FAILED" in caplog.text
        monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "cert"))
        send_notification_steps(run, report)
        assert [mail.get_content() for mail in smtp.sent_to(me)] == ["***\n"]


def test_trigger_email_follows_its_condition_and_does_not_repeat_the_failure_mail(workspace, smtp, me):
    tasks = [
        {"action": "TriggerEmail", "triggerOn": "Always"},
        {"action": "TriggerEmail", "triggerOn": "OnSuccess", "parameters": {"subject": "In: {{Loaded}}"}},
    ]
    for text in (BAD, GOOD):
        notify(*finish(workspace, pipeline(*STEPS, mailTo=me) | {"postProcessTasks": tasks}, text), "")
    subjects = ["feed for 2026-03-02: Errored, 1 failed", "feed for 2026-03-02: Completed", "In: 1"]
    assert [mail["Subject"] for mail in smtp.sent_to(me)] == subjects


def test_the_command_line_sends_it_and_keeps_the_report_clean(workspace, smtp, me, capfd):
    workspace.put({"in.csv": BAD})
    assert main(["run", str(workspace.define(feed(to=me))), "--local", str(workspace.book), "--json"]) == 1
    assert json.loads(capfd.readouterr().out)["status"] == "Errored"
    assert "/in.csv:3" in smtp.sent_to(me)[0].get_content()


@pytest.mark.parametrize(
    ("settings", "why"),
    [
        ({"to": "operations"}, "not a mail address"),
        ({"cc": "a@example.test\nBcc: b@example.test"}, "not a mail address"),
        ({"to": "a@example.test b@example.test"}, "not a mail address"),
        ({"bcc": [f"{n}@example.test" for n in range(11)]}, "has 11 addresses"),
        ({"smtpHost": "mail"}, 'needs "from"'),
        ({"password": "SECRET:mail"}, 'needs "smtpHost"'),
        ({"sendCondition": "Never"}, "Always, OnSuccess, OnFailure"),
    ],
)
def test_bad_settings_are_refused_before_the_run(settings, why):
    with pytest.raises(DefinitionError, match=why):
        Notification.of(settings)
