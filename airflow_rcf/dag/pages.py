"""What Airflow's pages show of a definition. Users' text stays text, and secrets are hidden."""

import re
from collections.abc import Iterable
from textwrap import indent

import msgspec

from airflow_rcf.definition.dataflow import Dataflow
from airflow_rcf.flows.step import Step
from airflow_rcf.settings.document import JSON_STRING
from airflow_rcf.settings.secrets import MASK

_SECRET_NAME = r"password|pwd|passphrase|secret|token|signature|(?:api|private|signing|access).?key|connection.?string"
_PAIR = re.compile(rf"({JSON_STRING})(\s*:\s*)({JSON_STRING}|-?\d[\d.]*)")
_SECRET_KEY = re.compile(rf'(?i)({_SECRET_NAME}|authorization|cookie)"$')
_GUARDED_OBJECT = re.compile(rf'(?i)"(?:auth|authentication|headers)"\s*:\s*\{{(?:{JSON_STRING}|[^"{{}}])*\}}')
_IN_TEXT = re.compile(
    rf"""(?xi)
    ( ://[^/:@"\s]*: ) [^/"\s]+ (?=@)
    | ( (?:{_SECRET_NAME}|[?&](?:key|sig)) = ) [^&;"\\\s]+
    | \{{\{{\s*SECRET:[^}}"]*\}}\}} | (?-i:SECRET:)[\w.-]+
    """
)
_ENCODER = msgspec.json.Encoder(decimal_format="number", enc_hook=str)


def without_secrets(json_text: str) -> str:
    """Hides `SECRET:` tokens, and what was typed where one belongs. Lines keep their numbers."""
    text = _GUARDED_OBJECT.sub(lambda whole: _PAIR.sub(lambda pair: _hidden(pair, True), whole[0]), json_text)
    text = _PAIR.sub(lambda pair: _hidden(pair, False), text)
    return _IN_TEXT.sub(lambda found: (found[1] or found[2] or "") + MASK, text)


def _hidden(pair: re.Match[str], is_guarded: bool) -> str:
    is_secret = pair[1].lower() != '"type"' if is_guarded else _SECRET_KEY.search(pair[1])
    return f'{pair[1]}{pair[2]}"{MASK}"' if is_secret else pair[0]


def verbatim(lines: Iterable[object]) -> str:
    """As a Markdown code block. It ends with a line break, since Airflow takes text that ends in .md for a path."""
    return indent("\n".join(map(str, lines)), "    ") + "\n"


def task_page(step: Step) -> str:
    return verbatim([without_secrets(msgspec.json.format(_ENCODER.encode(step.config), indent=2).decode())])


def dag_page(dataflow: Dataflow) -> str:
    description = re.sub(r"[!-/:-@\[-`{-~]", r"\\\g<0>", dataflow.instance.description or "")
    facts = [
        f"Definition: {dataflow.documents.folder / dataflow.file}",
        f"Book: {dataflow.details.connection_id}",
        f"Calendar: {dataflow.calendar}",
        *([] if dataflow.instance.enabled else ["It is not enabled, so no trigger starts a run."]),
        *dataflow.warnings,
    ]
    return f"{description}\n\n{verbatim(facts)}"
