"""Two days of a custodian's files, the definition that loads them, and the two books that it can load them into."""

import copy
import json
import random
import shutil
from collections import Counter

from fake_tenant.portfolios import plant
from harness import ISINS, SEED, Workspace, csv, find_portfolios, load_holdings, load_trades, processor, read, write

from airflow_rcf.formats.contract import LINE
from airflow_rcf.plans.columns import CHANGES, IS_CANCEL, STATED
from airflow_rcf.plans.holdings import LOTS
from airflow_rcf.records.columns import FILE
from airflow_rcf.runs.journal import TABLE, Journal, standing

MONDAY, TUESDAY = "2026-03-02", "2026-03-03"
_ACCOUNTS = ("GROWTH", "INCOME", "THEIRS")
_COPIED = ["Ref", "Account", "Isin", "Qty", "Note"]
_ORIGIN = (TABLE, IS_CANCEL, LINE)


def files():
    """Tuesday's amend and cancel some of Monday's trades, bring new instruments, and close positions."""
    chance, made, deals = random.Random(0), {}, {}
    for day, refs, new in ((MONDAY, range(60), range(4)), (TUESDAY, range(40, 120), range(2, 9))):
        isins = [*ISINS, *(f"XS{number:010}" for number in new)]
        trades = [
            (f"T{ref}", _ACCOUNTS[ref % 3], isin, dealt, chance.randint(1, 999), action, note)
            for ref in refs
            # An amendment keeps its instrument and date, or it would be held as an id used again.
            for isin, dealt in [deals.setdefault(ref, (isins[ref % len(isins)], day))]
            for action, note in [("Cancel" if day == TUESDAY and ref % 4 == 0 else "New", chance.randbytes(200).hex())]
        ]
        trades.append(("BAD", "GROWTH", isins[0], day, "1O0", "New", ""))
        held = [(account, isin, chance.randint(1, 999)) for account in _ACCOUNTS for isin in isins[1:]]
        made[f"trades_{day}.csv"] = csv("Ref,Account,Isin,Day,Qty,Action,Note", *trades)
        made[f"positions_{day}.csv"] = csv("Account,Isin,Qty", *held)
    return made


def definition(remote):
    server = {"connectionId": "custodian", "rootPath": str(remote)}
    identifiers = [{"type": "Isin", "source": "Isin"}]
    trades = [
        read("trades_{{COBDATE:yyyy-MM-dd}}.csv", sourceType="Sftp", **server),
        find_portfolios(),
        processor("UpsertInstrument", identifierMappings=identifiers, nameSource="Isin", continueAfterSink=True),
        load_trades(cancelWhen="Action eq 'Cancel'", continueAfterSink=True),
        write(destination={"type": "Sftp", "path": "out/{{COBDATE:yyyy-MM-dd}}.json", **server}, columnOrder=_COPIED),
    ]
    by_isin = {"instrumentIdentifierType": "Isin", "instrumentIdentifierSource": "Isin"}
    positions = [
        read("positions_{{COBDATE:yyyy-MM-dd}}.csv", sourceType="Sftp", **server),
        load_holdings(portfolioScope="Fund", portfolioCodeSource="Account", **by_isin),
    ]
    tasks = [{"name": "trades", "processors": trades}, {"name": "positions", "processors": positions}]
    return {"name": "feed", "details": {"maxErrors": 1, "tasks": tasks}}


class LocalWorld(Workspace):
    """All that a run can change: the book, the store, and the folder on the server."""

    def __init__(self, folder):
        super().__init__(folder)
        self.seed().put(files())
        self.definition = self.define(definition(self.drive))
        self.connection = {"conn_type": "rcf_local", "host": str(self.book)}
        self.requests = []

    def save(self):
        shutil.copytree(self.book, self.folder / "saved")

    def restore(self):
        shutil.rmtree(self.book)
        shutil.copytree(self.folder / "saved", self.book)

    def contents(self):
        return {name: self.table(name) for name in ("instruments", "transactions", "holdings")}

    def exports(self):
        return {path.name: path.read_bytes() for path in self.drive.glob("out/[!.]*")}

    def journal(self):
        """Each change that stands, as often as it is recorded, and each key that Tuesday stated, changed or not.

        Which attempt or which of two runs made a change is left out, since the faults decide that.
        """
        (journal,) = Journal.all(self.store)
        changes, stated = Counter(), set()
        for entry in standing(journal.read_entries()):
            assert entry.is_done, entry
            for row in _rows(journal, entry, CHANGES):
                values = {name: value for name, value in row.items() if name in _ORIGIN or not name.startswith("rcf:")}
                told = sorted((name, str(value)) for name, value in values.items() if value is not None)
                changes[entry.entity, entry.run_date, entry.file(row[FILE] or entry.files[0].number).name, *told] += 1
            if str(entry.run_date) == TUESDAY and entry.entity != "instruments":
                rows = _rows(journal, entry, [*STATED, LOTS])
                stated |= {(entry.entity, row["code"], row.get("transaction_id") or row["luid"]) for row in rows}
        return changes, stated


def _rows(journal, entry, tables):
    rows = journal.read([entry], tables)
    return [] if rows is None else rows.to_dicts()


class TenantWorld(LocalWorld):
    def __init__(self, folder, tenant):
        super().__init__(folder)
        plant(tenant, SEED)
        tenant.page_size = 100
        # A second dropped call fails the task, so both ways of retrying are tried.
        self.connection = json.loads(tenant.connection(attempts=2))
        self.tenant, self.requests = tenant, tenant.requests

    def save(self):
        super().save()
        self._saved = self.contents()

    def restore(self):
        super().restore()
        vars(self.tenant).update(copy.deepcopy(self._saved))

    def contents(self):
        return copy.deepcopy({name: getattr(self.tenant, name) for name in ("portfolios", "instruments")})
