"""Writes a mail's subject, body and attachment."""

import html
from email.message import EmailMessage
from email.utils import formatdate, make_msgid

from airflow_rcf.notifications.summary import RunSummary
from airflow_rcf.processors.notification import TOKEN, MailSettings
from airflow_rcf.settings.names import fold_key
from airflow_rcf.settings.secrets import redact

_LONGEST_SUBJECT = 250


def new_message(subject: str, body: str, is_html: bool = False) -> EmailMessage:
    message = EmailMessage()
    message["Subject"] = " ".join(subject.split())[:_LONGEST_SUBJECT]
    message["Date"], message["Message-ID"] = formatdate(), make_msgid(domain="airflow-rcf")
    message["Auto-Submitted"] = "auto-generated"
    # Not every server takes 8-bit text.
    message.set_content(body, "html" if is_html else "plain", cte="quoted-printable")
    return message


def compose(mail: MailSettings, summary: RunSummary) -> EmailMessage:
    values = {name: redact(value) for name, value in summary.tokens.items()}
    subject = _filled(mail.subject_line, values) if mail.subject_line else summary.headline
    if mail.is_html:
        values = {name: html.escape(value) for name, value in values.items()}
        values["details"] = f"<pre>{values['details']}</pre>"
    message = new_message(subject, _filled(mail.body or "{{Details}}", values), mail.is_html)
    if mail.attach_flow_summary:
        name = f"{summary.dataflow}_{summary.dates.run_date}_flow_summary.csv"
        message.add_attachment(summary.flow_summary().decode(), "csv", filename=name, cte="quoted-printable")
    return message


def _filled(text: str, values: dict[str, str]) -> str:
    return TOKEN.sub(lambda token: values.get(fold_key(token[1]), token[0]), text)
