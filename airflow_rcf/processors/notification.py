"""A mail at the end of a run."""

import re
from email.utils import formataddr, getaddresses
from typing import Annotated, Literal

from pydantic import AfterValidator

from airflow_rcf.flows.context import StepContext
from airflow_rcf.flows.rows import RowProcessor
from airflow_rcf.records.batch import Records
from airflow_rcf.settings.errors import suggest
from airflow_rcf.settings.keys import setting
from airflow_rcf.settings.model import Settings, Validation
from airflow_rcf.settings.names import fold_key
from airflow_rcf.settings.secrets import MASK

TOKEN = re.compile(r"\{\{\s*([\w ]+?)\s*\}\}")
RUN_TOKENS = ("Dataflow", "Status", "Message", "Details", "Link", "Read", "Loaded", "Skipped", "Failed", "Pending")
_MOST_RECIPIENTS = 10
_ADDRESS = re.compile(r"[\w.!#$%&'*+/=?^`{|}~-]+@[\w.-]+", re.ASCII)


def split_addresses(entries: list[str]) -> list[str]:
    """An entry may hold several addresses, with commas or semicolons between them."""
    found: list[str] = []
    for entry in filter(None, (entry.strip(" ,;") for entry in entries)):
        pairs = getaddresses([entry.replace(";", ",")])
        if not entry.isprintable() or not all(_ADDRESS.fullmatch(address) for _, address in pairs):
            raise ValueError(f"{entry!r} is not a mail address")
        found += map(formataddr, pairs)
    return found


Addresses = Annotated[list[str], AfterValidator(split_addresses)]


class MailSettings(Settings):
    """A mail about a run."""

    label = "A mail"

    connection_id: str | None = setting("A connection of type `smtp`. By default, `[rcf] mail_connection_id`.", None)
    smtp_host: str | None = setting(
        "A server to use in place of a connection.", None, also=("smtpServer", "host", "hostname"), tokens="secrets"
    )
    smtp_port: int = setting("Its port.", 587, also=("port",), ge=1, le=65535)
    smtp_username: str | None = setting("Its user.", None, also=("username",), tokens="secrets")
    smtp_password: str | None = setting(
        "Its password, as a `SECRET:` token.", None, also=("password",), tokens="secrets"
    )
    use_ssl: bool = setting(
        "Encrypt the line to `smtpHost`: from the start on port 465, else by STARTTLS.",
        True,
        also=("useSslTls", "useTls", "enableSsl"),
    )
    sender: Addresses = setting("By default, the connection's `from_email`.", [], also=("from", "fromAddress"))
    to: Addresses = setting("Up to 10. With no recipient at all, the dataflow's `mailTo`.", [], also=("recipients",))
    cc: Addresses = setting("Up to 10.", [])
    bcc: Addresses = setting("Up to 10.", [])
    subject_line: str | None = setting("By default, the dataflow, its date and its status.", None, also=("subject",))
    body: str | None = setting("By default, `{{Details}}`: what failed, and what was and was not written.", None)
    is_html: bool = setting("Send the body as HTML.", False, also=("htmlEmail", "html", "isBodyHtml"))
    send_condition: Literal["Always", "OnSuccess", "OnFailure"] = setting("Which runs it is sent for.", "Always")
    attach_flow_summary: bool = setting("Attach the run's record counts as a CSV file.", False)

    def check(self, validation: Validation) -> None:
        for name in ("to", "cc", "bcc"):
            count = len(getattr(self, name))
            if count > _MOST_RECIPIENTS:
                validation.error(self.place(name), f'"{name}" has {count} addresses, and may have {_MOST_RECIPIENTS}.')
        if self.sender[1:]:
            validation.error(self.place("sender"), "A mail is from one address.")
        if self.smtp_host and self.connection_id:
            validation.error(self.place("smtp_host"), 'Give "smtpHost" or "connectionId", not both.')
        if self.smtp_username or self.smtp_password:
            self.require(validation, "to log in", "smtp_host", "smtp_username", "smtp_password")
        if self.smtp_password not in (None, MASK):
            why = "is stored with every run. Put it in a connection, and write SECRET:<its id>."
            validation.warn(self.place("smtp_password"), f"A password in the definition {why}")
        if self.smtp_host and not self.sender:
            validation.error(self.place(), f'{self.title()} needs "from" with "smtpHost".')
        for name in ("subject_line", "body"):
            for token in TOKEN.finditer(getattr(self, name) or ""):
                if fold_key(token[1]) not in map(fold_key, RUN_TOKENS):
                    hint = suggest(token[1], RUN_TOKENS)
                    validation.warn(self.place(name), f"{token[0]} is not a token, and is sent as it is.{hint}")


class Notification(RowProcessor, MailSettings):
    """Mails when the run ends, whether or not the run got this far. Any records pass through it unchanged."""

    takes = "any"

    def apply(self, records: Records, ctx: StepContext) -> Records:
        return records
