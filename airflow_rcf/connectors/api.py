"""An HTTP API."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any, ClassVar
from urllib.parse import urlencode

import msgspec
import polars as pl

from airflow_rcf.connectors.contract import Payload, ReadRequest, Remote
from airflow_rcf.connectors.environment import Environment
from airflow_rcf.connectors.http import HttpSettings, shown
from airflow_rcf.connectors.input_values import Derived, input_texts
from airflow_rcf.connectors.paging import Pagination
from airflow_rcf.expressions.fields import column
from airflow_rcf.settings.errors import Stop, quoted
from airflow_rcf.settings.keys import setting
from airflow_rcf.settings.names import FieldName, Text


class Api(HttpSettings, Remote):
    """The replies from the URL `path`, each given to the parser."""

    aliases: ClassVar = ("Http",)
    selected_by = ("query_params", "body", "headers")

    query_params: dict[str, Text] = setting("Query parameters to add to the URL.", {}, tokens="secrets")
    body: dict[str, Any] | None = setting("JSON to POST. Without it the call is a GET.", None, tokens="secrets")
    pagination: Pagination | None = setting("How to ask for further pages.", None)
    boundary_field: FieldName | None = setting(
        "Call once for each value of this field in the input flow, in sorted order.", None, published=True
    )
    input_derived_query_params: list[Derived] = setting(
        "Query parameters whose values come from the input flow. Each different set of values makes a call.",
        [],
        published=True,
    )

    def path_fault(self, path: str | None) -> str | None:
        return self.url_fault(path) if path else super().path_fault(path)

    def probe(self, environment: Environment) -> None:
        """Without a connection there is no address to try. Any page that is not a refusal will do."""
        if self.connection_id:
            with self.model_copy(update={"max_retries": 0}).calling("") as caller:
                caller.call(caller.home, allowed=(400, 403, 404, 405))

    def payloads(self, request: ReadRequest) -> Iterator[Payload]:
        body = None if self.body is None else msgspec.json.Encoder(decimal_format="number").encode(self.body)
        with self.calling(request.path) as caller:
            call = partial(caller.call, body=body)
            for derived in self._derived_params(request):
                params = self.query_params | derived
                url = caller.home.copy_merge_params(params) if params else caller.home
                name = shown(url) + (f"?{urlencode(derived)}" if derived else "")
                replies = self.pagination.pages(call, url, request.note) if self.pagination else [call(url)]
                for page, reply in enumerate(replies, 1):
                    if not self.pagination and "next" in reply.links:
                        raise Stop(f'{name} has more pages. Set "pagination" to {{"type": "Link"}} to read them.')
                    if reply.status_code == 204:
                        request.note(f"{name} has no content.")
                        continue
                    own_name = name if page == 1 else f"{name} (page {page})"
                    yield Payload(own_name, save=partial(_write, reply.content), part_of=shown(url))

    def _derived_params(self, request: ReadRequest) -> list[dict[str, str]]:
        params = self.input_derived_query_params
        fields = [*filter(None, [self.boundary_field]), *(param.source_field for param in params)]
        if not fields:
            return [{}]
        texts = input_texts(request, fields, "The API call")
        whole = texts.filter(pl.all_horizontal(pl.all().is_not_null()))
        if whole.height < texts.height:
            # Leaving the parameter out could fetch every account's data.
            request.note(
                f"{texts.height - whole.height} input records make no call: they lack {quoted(texts.columns)}."
            )
        calls = whole.unique(maintain_order=True)
        calls = calls.sort(column(self.boundary_field), maintain_order=True) if self.boundary_field else calls
        # The same call twice would load its records twice.
        distinct = dict.fromkeys(tuple(row[param.source_field] for param in params) for row in calls.to_dicts())
        return [dict(zip((param.param_name for param in params), values, strict=True)) for values in distinct]


def _write(content: bytes, to: Path) -> None:
    to.write_bytes(content)
