"""Writing holdings. Those of all a control file's specs are pooled, so that a cash file cannot wipe the positions."""

from dataclasses import dataclass

from pydantic.alias_generators import to_pascal

from airflow_rcf.record_capture.load_controls import HoldingsLoadControl, PropertySpec, check_alike
from airflow_rcf.record_capture.task import Config, Load, Task, policy_of, property_mapping
from airflow_rcf.rules.policies import HoldingPolicy
from airflow_rcf.settings.model import Validation

_UNDATED = "Holding is undated"
_SHARED = ("mode", "cut_label", "stated_at", "zeroes", "on_resend", "aggregate_duplicates_by_instrument")
_VALUES = {
    "effectiveAt": "effective_date_source_name",
    "units": "quantity_source_name",
    "currency": "currency_source_name",
    "cost": "cost_source_name",
    "price": "taxlot_price_source_name",
}


@dataclass
class Lots:
    """One spec's holdings, resolved and ready to write."""

    load: Load
    control: HoldingsLoadControl
    flow: str

    def write(self) -> None:
        control = self.control
        config: Config = {f"{key}Source": getattr(control, name) for key, name in _VALUES.items()}
        keys = [{"key": one.lusid_property_name, "source": one.value_source_name} for one in control.sub_holding_keys]
        config |= {"subHoldingKeys": keys, "propertyMappings": list(map(property_mapping, control.properties))}
        self.load.write("UpsertHoldings", "Holdings", self.flow, control, **config, **_policy([self]))

    @property
    def manner(self) -> tuple[object, ...]:
        """What all the lots of one write share, in the order of `_SHARED`."""
        return tuple(getattr(self.load.spec if name == "cut_label" else self.control, name) for name in _SHARED)

    def may_meet(self, other: "Lots") -> bool:
        scopes = {self.load.spec.portfolio_scope, other.load.spec.portfolio_scope}
        return None in scopes or len(scopes) == 1


def pooled(all_lots: list[Lots], validation: Validation) -> list[Task]:
    """A task for each write. There is more than one only for portfolio scopes that are loaded in different ways."""
    pools: dict[object, list[Lots]] = {}
    for at, lots in enumerate(all_lots):
        pools.setdefault(lots.manner, []).append(lots)
        for other in all_lots[:at]:
            if other.manner != lots.manner and other.may_meet(lots):
                both = f'"{other.load.task.name}" and "{lots.load.task.name}"'
                values = zip(_SHARED, lots.manner, other.manner, strict=True)
                keys = " and ".join(to_pascal(name) for name, own, others in values if own != others)
                why = f"so they need the same {keys}, or each a PortfolioScope of its own"
                validation.error(lots.load.spec.place(), f"The holdings of {both} are written as one, {why}.")
    names = ("pooled holdings" + f" {at}" * (len(pools) > 1) for at in range(1, len(pools) + 1))
    return [_task(name, pool, validation) for name, pool in zip(names, pools.values(), strict=True)]


def _task(name: str, pool: list[Lots], validation: Validation) -> Task:
    first = pool[0]
    values = [key for key, name in _VALUES.items() if any(getattr(lots.control, name) for lots in pool)]
    keys = dict.fromkeys(one.lusid_property_name for lots in pool for one in lots.control.sub_holding_keys)
    variants: dict[str, list[PropertySpec]] = {}
    for property in (one for lots in pool for one in lots.control.properties):
        variants.setdefault(property.lusid_property_name, []).append(property)
    for alike in variants.values():
        check_alike(alike, validation)
    config: Config = {
        **{f"{key}Source": _pooled_name(key) for key in values},
        "subHoldingKeys": [{"key": key, "source": key} for key in keys],
        "propertyMappings": [_pooled_property(key, alike) for key, alike in variants.items()],
        "cutLabel": first.load.spec.cut_label,
        **_policy(pool),
    }
    task = Task(name, first.load.spec)
    for lots in pool:
        if "effectiveAt" in values and not lots.control.effective_date_source_name:
            config["undatedField"] = lots.load.derive(_UNDATED, lots.control, value="true")
    flows = [lots.load.task.export(lots.flow) for lots in pool]
    task.add("UpsertHoldings", "Holdings", task.add("Merge", "Pool", flows, first.control, {}), first.control, config)
    return task


def _policy(pool: list[Lots]) -> Config:
    """What the mappings share, and the strictest limits that any of them asks for."""
    limits = [limit for lots in pool if (limit := lots.control.max_zeroed_percent) is not None]
    expects_all = any(lots.control.expect_all_portfolios for lots in pool)
    strictest = {"maxZeroedPercent": min(limits, default=None), "expectAllPortfolios": expects_all or None}
    return policy_of(pool[0].control, HoldingPolicy) | strictest


def _pooled_name(key: str) -> str:
    return {"effectiveAt": "Holding date", "units": "Holding quantity"}.get(key, f"Holding {key}")


def _pooled_property(key: str, alike: list[PropertySpec]) -> Config:
    starts, ends = any(one.effective_from_name for one in alike), any(one.effective_until_name for one in alike)
    dates = {"effectiveFromSource": f"{key} from" if starts else None}
    dates |= {"effectiveUntilSource": f"{key} until" if ends else None}
    return property_mapping(alike[0], source=key, dateFormats=None, **dates)


def give_pooled_names(load: Load, control: HoldingsLoadControl) -> None:
    """Each mapping has its own names and date formats, and the pool has one of each."""
    named: dict[str, tuple[str | None, list[str]]] = {
        _pooled_name(key): (getattr(control, name), control.date_formats if key == "effectiveAt" else [])
        for key, name in _VALUES.items()
    }
    named |= {one.lusid_property_name: (one.value_source_name, []) for one in control.sub_holding_keys}
    for one in control.properties:
        key, formats = one.lusid_property_name, [*one.date_formats, *control.date_formats]
        named[key] = (one.value_source_name, formats if one.lusid_property_data_type == "date" else [])
        named[f"{key} from"], named[f"{key} until"] = (
            (one.effective_from_name, formats),
            (one.effective_until_name, formats),
        )
    for name, (source, formats) in named.items():
        if source:
            load.copy(name, control, source, formats)
