"""What a processor in another package imports. `docs/plug-ins.md` has examples."""

from airflow_rcf.expressions.errors import complain
from airflow_rcf.expressions.values import Value
from airflow_rcf.flows.action import Action
from airflow_rcf.flows.context import SinkContext, StepContext
from airflow_rcf.flows.downstream import Downstream
from airflow_rcf.flows.field_use import FieldUse
from airflow_rcf.flows.rows import Batching, RowProcessor
from airflow_rcf.flows.sink import Sink
from airflow_rcf.flows.source import Conventions, Source, SourceContext
from airflow_rcf.flows.staging import Staged
from airflow_rcf.flows.upstream import Port, Upstream
from airflow_rcf.records.batch import Records
from airflow_rcf.runs.receipt import SourceFile
from airflow_rcf.settings.errors import Stop, Transient
from airflow_rcf.settings.keys import setting
from airflow_rcf.settings.model import Settings, Validation
from airflow_rcf.settings.names import FieldName, FieldOrConstant

__all__ = [
    "Action",
    "Batching",
    "Conventions",
    "Downstream",
    "FieldName",
    "FieldOrConstant",
    "FieldUse",
    "Port",
    "Records",
    "RowProcessor",
    "Settings",
    "Sink",
    "SinkContext",
    "Source",
    "SourceContext",
    "SourceFile",
    "Staged",
    "StepContext",
    "Stop",
    "Transient",
    "Upstream",
    "Validation",
    "Value",
    "complain",
    "setting",
]
