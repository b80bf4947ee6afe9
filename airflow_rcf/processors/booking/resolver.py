"""What the two resolvers share."""

from collections.abc import Mapping

from airflow_rcf.flows.downstream import Downstream
from airflow_rcf.flows.processor import Processor
from airflow_rcf.settings.keys import setting


class Resolver(Processor):
    ports = ("resolved", "unresolved")

    resolved_output_flow: str | None = setting("The flow for resolved records, if `outputFlows` names none.", None)
    unresolved_output_flow: str | None = setting("The flow for the others, if `outputFlows` names none.", None)

    def tell_upstream(self) -> Downstream:
        return Downstream(must_agree=tuple(self.field_use().reads))

    def flow_names(self) -> Mapping[str, str | None]:
        return {"resolved": self.resolved_output_flow, "unresolved": self.unresolved_output_flow}
