"""Finding a row's portfolios by their `Portfolio/rcf-config` properties."""

from airflow_rcf.record_capture.load_controls import FundLoadControl
from airflow_rcf.record_capture.task import Config, Load

_CONFIG = "Portfolio/rcf-config/"


def resolve(load: Load, name: str, flow: str, control: FundLoadControl) -> str:
    """A row goes on once for each portfolio that its fund code is linked to."""
    config = _linked(load, control.fund_code_source_name, control.switch)
    return load.add("PortfolioResolver", f"{name}-portfolios", flow, control, **config)


def screen(load: Load, name: str, flow: str, *controls: FundLoadControl) -> str:
    """Leaves out the rows of accounts that are not ours, and changes no other."""
    if not controls:
        return flow
    codes, switches = (
        list(dict.fromkeys(one.fund_code_source_name for one in controls)),
        {one.switch for one in controls},
    )
    code: str = codes[0]
    if codes[1:]:
        code = load.derive(f"{name} fund code", controls[0], valueSources=codes, valueConversion="FirstNonEmpty")
    config = _linked(load, code, switches.pop() if len(switches) == 1 else None)
    return load.add("PortfolioResolver", f"{name}-ours", flow, controls[0], **config, screenOnly=True)


def _linked(load: Load, code: str, switch: str | None) -> Config:
    return {
        "resolutionMode": "LinkedProperty",
        "portfolioCodeSource": code,
        "linkedCodeProperty": f"{_CONFIG}LinkedFundCode",
        "requiredProperties": [{"key": _CONFIG + name, "value": "true"} for name in ("IsIncluded", switch) if name],
        "scope": load.spec.portfolio_scope,
    }
