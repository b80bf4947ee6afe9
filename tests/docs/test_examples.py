"""Every code block of the manual is run or checked, and its links lead somewhere."""

import json
import os
import pkgutil
import re
import shlex
import shutil
import subprocess
import sys
from configparser import ConfigParser
from contextlib import closing
from pathlib import Path

import pandas as pd
import pytest
from fixtures._servers import program
from harness import (
    csv,
    find_instruments,
    find_portfolios,
    load_trades,
    pipeline,
    positions,
    processor,
    read,
    tolerant_holdings,
    trades,
    write,
)

from airflow_rcf.authoring.cases import DataflowCase
from airflow_rcf.books.local.seed import Seed
from airflow_rcf.books.opening import open_book
from airflow_rcf.cli import main, make_parser
from airflow_rcf.connectors.environment import Environment
from airflow_rcf.flows.field_use import FieldUse
from airflow_rcf.flows.processor import PROCESSORS
from airflow_rcf.notifications.summary import RunSummary
from airflow_rcf.provider import get_provider_info
from airflow_rcf.rules.rule import Rule
from airflow_rcf.runtime.in_process import run_all
from airflow_rcf.runtime.load import load_dataflow
from airflow_rcf.runtime.overrides import apply_overrides
from airflow_rcf.settings.errors import DefinitionError
from scripts.demo import EXAMPLES, ROOT, prepare_book
from scripts.reference import RULES_PAGE, rules_text

PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
FENCED = re.compile(r"^( *)(?:```|~~~)(\S*)\n(.*?)^\1(?:```|~~~)", re.MULTILINE | re.DOTALL)
BLOCKS = {
    f"{page.stem}-{at}": (f"{page.stem}:{language}\n", text)
    for page in PAGES
    for at, (_, language, text) in enumerate(FENCED.findall(page.read_text()), 1)
}
UNCLAIMED = dict(BLOCKS)


def claim(pattern):
    """The blocks that no earlier test has, and whose `page:language`, line break and text begin as the pattern does."""
    ids = [id for id, block in UNCLAIMED.items() if re.match(pattern, "".join(block))]
    assert ids, f"No block is like {pattern}"
    return {id: UNCLAIMED.pop(id)[1] for id in ids}


def examples(pattern):
    return pytest.mark.parametrize("text", [pytest.param(text, id=id) for id, text in claim(pattern).items()])


def shell(script, folder):
    env = os.environ | {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}
    done = subprocess.run(["sh", "-ec", script], cwd=folder, env=env, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def example_dags(loader="from airflow_rcf import load_dataflows; load_dataflows('dataflows', globals())"):
    exec(loader, namespace := {"__file__": str(ROOT / "dags/loader.py")})
    return {dag.dag_id: dag for name, dag in namespace.items() if name.startswith("dag ")}


def test_every_block_has_a_test():
    assert UNCLAIMED == {}


TUTORIAL = "".join(claim(r"tutorial:sh\n").values())


def test_the_tutorial_runs_from_top_to_bottom(tmp_path):
    printed = shell(TUTORIAL + "rcf book export book holdings --json > held", tmp_path)
    assert (printed.count("Errored, as it should be"), "Funds/GROWTH was held back" in printed) == (2, True)
    held = [json.loads(line) for line in (tmp_path / "held").read_text().splitlines()]
    assert sorted((row["effectiveAt"], row["units"]) for row in held) == [
        ("2026-03-03T23:59:59Z", n) for n in (1200, 8000, 50000)
    ]


def test_the_page_of_rules_is_current_and_has_every_rule():
    page, modules = RULES_PAGE.read_text("utf-8"), pkgutil.iter_modules([str(ROOT / "airflow_rcf/rules")])
    assert page == rules_text(), "Run: python -m scripts.reference"
    found = (
        one for module in modules for one in vars(pkgutil.resolve_name(f"airflow_rcf.rules.{module.name}")).values()
    )
    assert [one.would for one in found if isinstance(one, Rule) and one.would not in page] == []


def test_the_examples_share_a_book_and_only_the_bad_trades_need_attention(tmp_path, capsys):
    prepare_book(tmp_path)
    told = []
    for name in ("broker_trades", "custodian_positions", "fund_administrator/instance") * 2:
        capsys.readouterr()
        assert main(["run", str(EXAMPLES / f"{name}.json"), "--local", str(tmp_path), "--json"]) == 0
        told += json.loads(capsys.readouterr().out)["attention"]
    assert told == ["Some records did not load: 3 failed."] * 2


@examples(r"safety:text\nPortfolio ")
def test_the_message_about_half_a_file(workspace, text):
    rows = [
        ("GROWTH", f"CCY_{code}", 1) for code in ["AUD", "CAD", "CHF", "DKK", "EUR", "GBP", "HKD", "JPY", "NOK", "USD"]
    ]
    workspace.run(tolerant_holdings(), positions(*rows))
    run = workspace.run(tolerant_holdings(), positions(*rows[:4]), run_date="2026-03-03")
    assert text.strip() in run.messages


@examples(r"record-capture:sh\nrcf book import")
def test_the_record_capture_example_runs(tmp_path, text):
    (tmp_path / "dags").symlink_to(ROOT / "dags")
    assert "Balanced" in shell(text, tmp_path)


@examples(r".*:sh\npython3 deploy/make_secrets.py.*\ndocker compose up --build\n\Z")
def test_compose_has_its_secrets_and_the_files_that_it_builds_from(tmp_path, text):
    """.ci/validate-compose gives the file to Compose's own parser."""
    import yaml

    program("ssh-keygen")
    (tmp_path / "deploy").mkdir()
    shutil.copy(ROOT / "deploy/make_secrets.py", tmp_path / "deploy")
    shell(text.splitlines()[0], tmp_path)
    compose = (ROOT / "docker-compose.yaml").read_text()
    assert set(re.findall(r"\$\{(\w+)", compose)) == set(re.findall(r"(?m)^(\w+)=", (tmp_path / ".env").read_text()))
    for mounted in re.findall(r"- \./([^:]+):", compose):
        assert (ROOT / mounted).exists() or (tmp_path / mounted).exists()
    dockerfile = ROOT / yaml.safe_load(compose)["x-airflow"]["build"]["dockerfile"]
    for copied in " ".join(re.findall(r"(?m)^COPY (.+) \S+$", dockerfile.read_text())).split():
        assert (ROOT / copied).exists()
        assert f"!{copied}\n" in dockerfile.with_suffix(".dockerignore").read_text()


@examples(r".*:sh\nexport ")
def test_exported_settings_are_understood(text, monkeypatch):
    """Nothing is sent to the hosts that they name."""
    from airflow.providers.smtp.hooks.smtp import SmtpHook

    from airflow_rcf.settings.secrets import connection

    words = shlex.split(text, comments=True)
    assert set(words[::2]) == {"export"}
    for name, value in (word.split("=", 1) for word in words[1::2]):
        monkeypatch.setenv(name, value)
        if not name.startswith("AIRFLOW_CONN_"):
            assert name.removeprefix("AIRFLOW__RCF__").lower() in get_provider_info()["config"]["rcf"]["options"]
        elif (found := connection(name.removeprefix("AIRFLOW_CONN_").lower())).conn_type == "smtp":
            (hook := SmtpHook()).smtp_connection = found
            assert (bool(hook.from_email), hook.use_ssl, hook.smtp_starttls) == (True, False, hook.port == 587)
        else:
            with closing(open_book(Environment(ROOT, found.conn_id))) as book:
                assert book


def check_airflow(words):
    from airflow.cli.cli_parser import get_parser

    from airflow_rcf.dag.form import RunRequest

    options = get_parser().parse_args(words)
    definition = example_dags()[options.dag_id].task_dict["start"].definition
    conf = json.loads(getattr(options, "conf", None) or "{}")
    RunRequest.of({key: value for key, value in conf.items() if ":" not in key})
    apply_overrides(load_dataflow(Path(definition)).steps, {key: value for key, value in conf.items() if ":" in key})


def check_script(words, variables):
    """For those that take minutes: the file is there, and knows each word and variable that it is given."""
    script = (ROOT / words[0]).read_text()
    assert [word for word in (*words[1:], *variables) if not word.isdigit() and f'"{word}"' not in script] == []


@examples(r".*:sh\n|faults:\n")
def test_commands_are_understood(text):
    for line in filter(None, (shlex.split(line, comments=True) for line in text.replace("\\\n", "").splitlines())):
        start = next(at for at, word in enumerate(line) if "=" not in word)
        match line[start : line.index(">") if ">" in line else None]:
            case ["rcf", *words]:
                make_parser().parse_args(words)
            case ["airflow", *words]:
                check_airflow(words)
            case ["make", target, *variables]:
                makefile = (ROOT / "Makefile").read_text()
                assert f"\n{target}:" in makefile
                assert all(f"$({one.partition('=')[0]})" in makefile for one in variables)
            case ["python" | "pytest", *words]:
                check_script(words, [word.partition("=")[0] for word in line[:start]])
            case ["pip", "install", package]:
                assert any(f"import {package}\n" in file.read_text() for file in ROOT.glob("tests/**/*.py"))
            case _:
                pytest.fail(f"Nothing checks {line}")


@examples(r".*:text\nrcf ")
def test_a_synopsis_has_the_command_s_options(text, capsys):
    with pytest.raises(SystemExit):
        main([text.split()[1], "--help"])
    assert set(re.findall(r"--[a-z-]+", text)) == set(re.findall(r"--[a-z-]+", capsys.readouterr().out)) - {"--help"}


@examples(r".*:json\n")
def test_json_examples_are_accepted(workspace, text):
    """A fragment is given the least that it needs around it."""
    example, tasks = json.loads(text if text.startswith("{") else f"{{{text}}}"), pipeline(read(), write())["details"]
    if "fixedWidthRowSpecs" in example:
        example = read(parserType="FixedWidth", **example)
    for key, type in (("sourceType", "Ingest"), ("enrichmentSource", "Enrichment"), ("databaseType", "Query")):
        example = processor(type, **example) if key in example else example
    if "processorType" in example:
        assert PROCESSORS.find(example["processorType"]).of(example["config"])
    elif "transactionTypes" in example:
        assert Seed.of(example)
    elif "input" in example:
        assert DataflowCase.of(example)
    elif "controlFilename" in example.get("details", {}):
        shutil.copytree(ROOT / "dags/dataflows/fund_administrator", workspace.folder / "flows")
        assert load_dataflow(workspace.define(example)).steps
    else:
        details = example.get("details", {})
        assert load_dataflow(
            workspace.define(example | {"details": details if details.get("tasks") else details | tasks})
        ).steps


@examples(r".*:python\nfrom airflow_rcf import load_dataflows")
def test_the_loader_file_gives_the_example_dags(text):
    assert ("airflow" in text.lower(), "dag" in text.lower()) == (True, True)
    assert set(example_dags(text)) == {"Broker_trades", "Custodian_positions", "Fund_administrator"}


@examples(r"(?s).*:python\n.*Asset")
def test_the_asset_is_one_that_an_example_emits(text):
    exec(text, namespace := {})
    (followed,) = namespace["dag"].timetable.asset_condition.objects
    assert followed.name in [
        asset.name for dag in example_dags().values() for one in dag.tasks for asset in one.outlets
    ]


@examples(r".*:python\ndef tidy_tickers")
def test_the_python_step(text):
    exec(text, namespace := {})
    assert list(namespace["tidy_tickers"](pd.DataFrame({"Ticker": ["BP LN Equity"]}))["Ticker"]) == ["BP LN"]


@examples(r"(?s)plug-ins:python\n.*class NoShorts")
def test_the_processor_of_ones_own(workspace, monkeypatch, text):
    exec(text, namespace := {"__name__": __name__})
    monkeypatch.setattr(PROCESSORS, "_all", [*PROCESSORS.all(), namespace["NoShorts"]])
    run = workspace.run(
        pipeline(read(), processor("NoShorts", unitsField="Qty"), write()), csv("Id,Qty", "a,1", "b,-2")
    )
    assert run.failures == {3: "A short position of -2."}


@examples(r"(?s)plug-ins:python\n.*class TickerList")
def test_the_sink_of_ones_own(workspace, monkeypatch, tmp_path, text):
    exec(text, namespace := {"__name__": __name__})
    monkeypatch.setattr(PROCESSORS, "_all", [*PROCESSORS.all(), namespace["TickerList"]])
    definition = pipeline(read(), processor("TickerList", tickerField="Ticker", path=str(tmp_path / "tickers")))
    run = workspace.run(definition, csv("Id,Ticker", "a,BP", "b,"))
    assert (run.counts, (tmp_path / "tickers").read_text()) == ({"loaded": 1, "failed": 1}, "BP\n")
    mended = workspace.failed_csv(run).replace(",b,", ",b,VOD")
    workspace.run(definition, replay=mended)
    assert (tmp_path / "tickers").read_text() == "BP\nVOD\n"


@examples(r"plug-ins:python\ndef field_use")
def test_the_declaration_of_fields_keeps_what_the_settings_read(text):
    exec(text, namespace := {"FieldUse": FieldUse})
    use = namespace["field_use"](PROCESSORS.find("Deduplication").of({"keyFields": ["Ref"]}))
    assert (use.reads, use.writes) == (["Ref"], ["Side"])


def test_the_design_names_every_folder_and_only_files_that_exist():
    design, package = (ROOT / "docs/design.md").read_text(), ROOT / "airflow_rcf"
    assert [init.parent.name for init in package.glob("*/__init__.py") if f"`{init.parent.name}/`" not in design] == []
    assert [name for name in re.findall(r"`([\w/]+\.py)`", design) if not any(package.rglob(name))] == []


@examples(r".*:ini\n")
def test_the_importer_s_setting(text):
    from airflow.configuration import conf
    from airflow.sdk.importers import AbstractDagImporter

    (given := ConfigParser()).read_string(text)
    ((section, option),) = [(section, option) for section in given.sections() for option in given[section]]
    assert option in conf.configuration_description[section]["options"]
    assert all(
        issubclass(pkgutil.resolve_name(name), AbstractDagImporter) for name in json.loads(given[section][option])
    )


@examples(r"formats:xml\n")
def test_the_xml_gives_its_one_record(workspace, text):
    source = read("/in.xml", parserType="Xml", recordPath="Stmt/Ntry", ancestorFields=["Stmt.Acct.IBAN"])
    workspace.run(pipeline(source, write()), {"in.xml": text})
    assert workspace.exported() == [{"Amt": "8.85", "Amt.Ccy": "EUR", "Ref": "a|b", "Stmt.Acct.IBAN": "NL1"}]


@pytest.fixture
def trade_run(workspace):
    workspace.put({"in.csv": trades(("T1", 5), ("T2", "five"))})
    run = workspace.start(pipeline(read(), find_portfolios(), find_instruments(), load_trades()))
    return run, run_all(run)


@examples(r"mail:csv\n")
def test_the_flow_summary(trade_run, text):
    assert RunSummary.of(*trade_run, "").flow_summary().decode().startswith(text)


@examples(r"design:text\nruns/")
def test_a_run_stores_what_is_listed(workspace, trade_run, text):
    stored = "\n".join(key for top in ("runs", "history", "journal", "index") for key in workspace.store.keys(top))
    paths = re.findall(r"(?<!\S)[\w<>*/]+(?:/|\.jsonl?|\.parquet)(?=[\s,])", text)
    assert paths
    assert [path for path in paths if not re.search(re.sub(r"<\w+>|\*", "[^/]+", path), stored)] == []


@examples(r"design:text\ndataflow JSON")
def test_the_drawing_names_folders(text):
    assert [name for name in re.findall(r"\w+/", text) if not (ROOT / "airflow_rcf" / name).is_dir()] == []


@examples(r"tools:text\nbroker_trades.json")
def test_the_listed_cases_are_the_example_s(text):
    assert [name for name in text.split() if not any(EXAMPLES.rglob(name.rstrip("/")))] == []


@examples(r"tools:text\ndata/broker_trades.csv")
def test_the_trace_is_what_is_printed(tmp_path, capsys, text):
    prepare_book(tmp_path)
    main(["run", str(EXAMPLES / "broker_trades.json"), "--local", str(tmp_path), "--run-date", "2026-03-02"])
    capsys.readouterr()
    main(["trace", "broker_trades.csv:6", "--local", str(tmp_path)])
    printed = iter(line.split() for line in capsys.readouterr().out.splitlines())
    assert [line for line in text.splitlines() if line.strip() != "..." and line.split() not in printed] == []


@examples(r"record-capture:\w*\n\S+\.json:\d+: ")
def test_the_message_about_a_mapping_file(tmp_path, text):
    mapping = shutil.copytree(EXAMPLES / "fund_administrator", tmp_path / "acme") / "positions-mapping.json"
    content = json.loads(mapping.read_text())
    content["ValueSources"].append({"Name": "UnitsValue", "Value": "1"})
    content["HoldingsLoadControl"]["QuantitySourceName"] = "UnitValue"
    mapping.write_text(json.dumps(content))
    with pytest.raises(DefinitionError, match=re.escape(text.strip().partition(": ")[2])):
        load_dataflow(tmp_path / "acme/instance.json")


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_links(page):
    targets = re.findall(r"\]\((?!https?:)([^)#]+)", page.read_text())
    assert [target for target in targets if not (page.parent / target).exists()] == []
