"""A spec's imports, in the order that they are written. Each load control has a branch of its own."""

from collections.abc import Sequence

from pydantic.alias_generators import to_snake

from airflow_rcf.processors.dq_check import ERRORS_FIELD
from airflow_rcf.record_capture import entities, portfolios
from airflow_rcf.record_capture.checks import failing_rules
from airflow_rcf.record_capture.holdings import Lots, give_pooled_names
from airflow_rcf.record_capture.instruments import InstrumentSteps
from airflow_rcf.record_capture.load_controls import (
    FundLoadControl,
    HoldingsLoadControl,
    PortfoliosLoadControl,
    TransactionsLoadControl,
)
from airflow_rcf.record_capture.task import Config, Load, policy_of, property_mapping
from airflow_rcf.rules.policies import TransactionPolicy
from airflow_rcf.settings.model import Validation


class Imports:
    def __init__(self, load: Load, validation: Validation) -> None:
        self._load, self._validation, self._mapping = load, validation, load.mapping
        self._controls = {
            type: getattr(load.mapping, to_snake(f"{type}LoadControl")) for type in load.spec.import_types
        }

    def is_sound(self) -> bool:
        """Whether the mapping has all that the spec asks of it."""
        spec = self._load.spec
        needs: dict[str, str] = {type: type for type, control in self._controls.items() if control is None}
        for type in ("Holdings", "Transactions"):
            if type in self._controls and not self._mapping.instruments_load_control:
                needs.setdefault("Instruments", f"{type}, to say how an instrument is identified")
        for type, why in needs.items():
            self._validation.error(
                spec.place("import_types"), f'{spec.mapping_file} needs "{type}LoadControl" for {why}.'
            )
        self._mapping.check_names(spec, self._validation, [ERRORS_FIELD])
        return not needs

    def compile(self, flow: str, is_pooled: bool) -> Lots | None:
        """With `is_pooled`, the holdings are not written, but given back."""
        load, mapping, controls = self._load, self._mapping, self._controls
        rows = load.check("DQChecks", self._map(flow), mapping.dq_checks)
        if load.spec.workflow_task_code and failing_rules(mapping.dq_checks):
            self._raise_tasks("DQChecks.failed")
        others = {type: controls[type] for type in entities.WRITERS if type in controls}
        upserts = "Instruments" in controls and self._instruments.has_work
        ours = portfolios.screen(load, "Rows", rows, *self._funds) if upserts or others else rows
        if upserts:
            codes = dict.fromkeys(fund.fund_code_source_name for fund in self._funds if not fund.filter)
            self._instruments.upsert(ours, list(codes), self._cancel_when, self._validation)
        if "Portfolios" in controls:
            self._portfolios(rows, controls["Portfolios"])
        lots = self._holdings(rows, controls["Holdings"], is_pooled) if "Holdings" in controls else None
        if lots and not is_pooled:
            lots.write()
        if "Transactions" in controls:
            self._transactions(rows, controls["Transactions"])
        for type, control in others.items():
            entities.WRITERS[type](load, load.aggregate(type, load.filter(type, ours, control), control), control)
        return lots if is_pooled else None

    @property
    def _funds(self) -> list[FundLoadControl]:
        return [control for control in self._controls.values() if isinstance(control, FundLoadControl)]

    @property
    def _cancel_when(self) -> str | None:
        control: TransactionsLoadControl | None = self._controls.get("Transactions")
        return control.cancel_when.text if control and control.cancel_when else None

    @property
    def _instruments(self) -> InstrumentSteps:
        assert self._mapping.instruments_load_control
        return InstrumentSteps(self._load, self._mapping.instruments_load_control)

    def _map(self, flow: str) -> str:
        mapping = self._mapping
        columns = [{"source": one.column_header, "target": one.column_reference} for one in mapping.column_specs]
        config: Config = {"mappings": columns, "rowIdentifierField": mapping.row_identification_source_name}
        flow = self._load.add(
            "MapTransform", "ValueSources", flow, mapping, **config, valueMaps=mapping.written("ValueMaps")
        )
        # Later steps add to this very list the value sources that they need.
        self._load.task.processors[-1]["config"]["valueSources"] = self._load.sources
        return flow

    def _raise_tasks(self, flow: str) -> None:
        load, spec = self._load, self._load.spec
        offered = {"Message": ERRORS_FIELD, "RowId": self._mapping.row_identification_source_name}
        fields = [{"target": to, "source": name} for to, name in (spec.workflow_task_fields or offered).items() if name]
        config: Config = {
            "taskDefinitionScope": spec.workflow_task_scope,
            "taskDefinitionCode": spec.workflow_task_code,
        }
        if not spec.workflow_task_fields:
            fields.append({"target": "FileReference", "value": spec.file_reference})
            config["skipUnknownFields"] = True
        flow = portfolios.screen(load, "Workflow", flow, *self._funds)
        load.add("Workflow", "Workflow", flow, spec, **config, fieldMappings=fields)

    def _portfolios(self, flow: str, control: PortfoliosLoadControl) -> None:
        load, name = self._load, "Portfolios"
        control.require(self._validation, "to have something to write", "properties")
        flow = load.aggregate(name, load.filter(name, flow, control), control)
        flow, properties = portfolios.resolve(load, name, flow, control), map(property_mapping, control.properties)
        load.write("UpsertPortfolioProperties", name, flow, control, propertyMappings=list(properties))

    def _holdings(self, flow: str, control: HoldingsLoadControl, is_pooled: bool) -> Lots:
        flow = self._load.filter("Holdings", flow, control)
        if is_pooled:
            give_pooled_names(self._load, control)
        return Lots(self._load, control, self._resolve("Holdings", flow, control))

    def _transactions(self, flow: str, control: TransactionsLoadControl) -> None:
        load, name, keys = self._load, "Transactions", []
        cancel_when = self._cancel_when
        if cancel_when and control.aggregator:  # or it would be added to the trade that it cancels
            cases = [{"condition": cancel_when, "result": "true"}, {"result": "false"}]
            keys.append(load.derive("Is a cancellation", control, logicalExpressions=cases))
        load.write(
            "UpsertTransaction",
            name,
            self._resolve(name, load.filter(name, flow, control), control, keys),
            control,
            transactionIdSource=control.transaction_id_source_name,
            transactionTypeSource=control.transaction_type_source_name,
            transactionDateSource=control.transaction_date_source_name,
            settlementDateSource=control.settlement_date_source_name,
            unitsSource=control.units_source_name,
            transactionPriceSource=control.transaction_price_source_name,
            totalConsiderationAmountSource=control.total_consideration_amount_source_name,
            totalConsiderationCurrencySource=control.total_consideration_currency_source_name,
            cancelWhen=cancel_when,
            propertyMappings=list(map(property_mapping, control.properties)),
            **policy_of(control, TransactionPolicy),
        )

    def _resolve(self, name: str, flow: str, control: FundLoadControl, keys: Sequence[str] = ()) -> str:
        """Rows are combined before they are copied to each of their fund's portfolios."""
        load = self._load
        if not control.aggregator:
            return self._instruments.resolve(name, portfolios.resolve(load, name, flow, control))
        flow = self._instruments.resolve(name, portfolios.screen(load, name, flow, control))
        return portfolios.resolve(load, name, load.aggregate(name, flow, control, keys), control)
