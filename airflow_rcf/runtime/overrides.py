"""Settings changed for one run, as in `Ingest-1:batchSize`."""

from collections.abc import Mapping, Sequence
from typing import Any

from airflow_rcf.definition.propagation import pass_down
from airflow_rcf.flows.step import Step
from airflow_rcf.settings.document import Placed
from airflow_rcf.settings.errors import Place, Stop, suggest
from airflow_rcf.settings.keys import inlines_of, keys_of
from airflow_rcf.settings.model import Validation
from airflow_rcf.settings.names import fold, fold_key

TUNABLE = (
    *("batchSize", "settleSeconds", "allowNoFiles", "onMultipleFiles", "timeoutSeconds", "queryTimeout", "maxRows"),
    *("concurrency", "expectAllPortfolios", "maxZeroedPercent"),
)
"""Whoever may trigger a DAG may set these, so none names a path, host, query, function or secret."""


def apply_overrides(steps: Sequence[Step], overrides: Mapping[str, Any]) -> None:
    for written, value in overrides.items():
        name, _, key = written.rpartition(":")
        chosen = [step for step in steps if fold(name) in (fold(step.name), fold(step.key))]
        if not chosen:
            raise Stop(f'"{written}": there is no processor "{name}".{suggest(name, [step.name for step in steps])}')
        for step in chosen:
            _override(step, key, value, written)
    if overrides:
        pass_down(steps, Validation())


def _override(step: Step, key: str, value: Any, written: str) -> None:
    processor = step.processor
    models: list[Any] = [type(processor)]
    models += [type(getattr(processor, name)) for name in inlines_of(models[0])]
    names = {folded: found.name for model in models for folded, found in keys_of(model).items()}
    allowed = [one for one in TUNABLE if fold_key(one) in names]
    target = names.get(fold_key(key))
    if target not in {names[fold_key(one)] for one in allowed} or ":" in str(value):
        raise Stop(f'"{written}" cannot be set for a run. Of {step.name}, only these can: {", ".join(allowed)}.')
    kept = {other: held for other, held in step.config.items() if names.get(fold_key(other)) != target}
    step.config = Placed(kept | {key: value}, step.config.place, step.config.places | {key: Place(written, 1)})
    step.processor = type(processor).of(step.config)
