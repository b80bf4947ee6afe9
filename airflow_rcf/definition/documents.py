"""The files that a dataflow is made from. A run stores their text, and reads that from then on."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from airflow_rcf.settings.document import parse_document
from airflow_rcf.settings.errors import DefinitionError, Diagnostic, Place
from airflow_rcf.settings.names import fold_key


@dataclass
class Documents:
    folder: Path
    texts: dict[str, str] = field(default_factory=dict)

    def read(self, name: str, asked_at: Place | None = None) -> Any:
        """The JSON in a file, by its path from the folder."""
        path = self.folder / name
        if "\0" in name:
            raise DefinitionError([Diagnostic(asked_at or Place(str(self.folder), 1), f"{name!r} is not a file name.")])
        if name not in self.texts:
            try:
                self.texts[name] = path.read_text(encoding="utf-8")
            except (OSError, UnicodeError) as error:
                why = "it is not UTF-8 text" if isinstance(error, UnicodeError) else (error.strerror or "").lower()
                message = f"{path} cannot be read: {why}."
                raise DefinitionError([Diagnostic(asked_at or Place(str(path), 1), message)]) from None
        return parse_document(self.texts[name], str(path))


def member(raw: Any, key: str) -> Any:
    """The value of a key in any spelling, or None."""
    if not isinstance(raw, dict):
        return None
    return next((value for written, value in raw.items() if fold_key(written) == fold_key(key)), None)
