"""Writes a mail's subject, body and attachment."""

import html
from email.message import EmailMessage
from email.utils import formatdate, make_msgid

from airflow_rcf.notifications.summary import Ending
from airflow_rcf.processors.notification import TOKEN, Letter
from airflow_rcf.settings.names import fold_key
from airflow_rcf.settings.secrets import redact

_LONGEST_SUBJECT = 250


def message_of(subject: str, body: str, is_html: bool = False) -> EmailMessage:
    message = EmailMessage()
    message["Subject"] = " ".join(subject.split())[:_LONGEST_SUBJECT]
    message["Date"], message["Message-ID"] = formatdate(), make_msgid(domain="airflow-rcf")
    message["Auto-Submitted"] = "auto-generated"
    # Not every server takes 8-bit text.
    message.set_content(body, "html" if is_html else "plain", cte="quoted-printable")
    return message


def compose(letter: Letter, ending: Ending) -> EmailMessage:
    values = {name: redact(value) for name, value in ending.tokens.items()}
    subject = _filled(letter.subject_line, values) if letter.subject_line else ending.headline
    if letter.is_html:
        values = {name: html.escape(value) for name, value in values.items()}
        values["details"] = f"<pre>{values['details']}</pre>"
    message = message_of(subject, _filled(letter.body or "{{Details}}", values), letter.is_html)
    if letter.attach_flow_summary:
        name = f"{ending.dataflow}_{ending.dates.run_date}_flow_summary.csv"
        message.add_attachment(ending.flow_summary().decode(), "csv", filename=name, cte="quoted-printable")
    return message


def _filled(text: str, values: dict[str, str]) -> str:
    return TOKEN.sub(lambda token: values.get(fold_key(token[1]), token[0]), text)
