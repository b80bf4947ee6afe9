"""Addresses a mail and sends it."""

import logging
from collections.abc import Sequence
from email.message import EmailMessage

from airflow_rcf.processors.notification import MailSettings, split_addresses
from airflow_rcf.settings.errors import Stop, quoted

log = logging.getLogger(__name__)


class NoRecipient(Stop):
    """Mail has not been set up, which may be deliberate."""


def addressed(mail: MailSettings, mail_to: Sequence[str]) -> MailSettings:
    from airflow.sdk import conf

    if mail.to or mail.cc or mail.bcc:
        return mail
    to = split_addresses(list(mail_to) or [conf.get("rcf", "mail_to")])
    if not to:
        raise NoRecipient("It has no recipient. Set the definition's mailTo, or Airflow's setting [rcf] mail_to.")
    return mail.model_copy(update={"to": to})


def send(mail: MailSettings, message: EmailMessage) -> None:
    from airflow_rcf.notifications.smtp import deliver

    for header, addresses in {"To": mail.to, "Cc": mail.cc, "Bcc": mail.bcc}.items():
        if addresses:
            message[header] = ", ".join(addresses)
    refused = deliver(message, mail)
    log.info('Sent the mail "%s".', message["Subject"])
    if refused:
        log.warning("The mail server refused %s.", quoted(refused))
