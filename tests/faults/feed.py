"""Two days of a custodian's files, the definition that loads them, and the two books that it can load them into."""

import copy
import json
import random
import shutil

import polars as pl
from fake_tenant.portfolios import plant
from harness import ISINS, SEED, Workspace, csv, find_portfolios, load_holdings, load_trades, processor, read, write

MONDAY, TUESDAY = "2026-03-02", "2026-03-03"
_ACCOUNTS = ("GROWTH", "INCOME", "THEIRS")
_COPIED = ["Ref", "Account", "Isin", "Qty", "Note"]


def files():
    """Tuesday's amend and cancel some of Monday's trades, bring new instruments, and close positions."""
    chance, made = random.Random(0), {}
    for day, refs, new in ((MONDAY, range(60), range(4)), (TUESDAY, range(40, 120), range(2, 9))):
        isins = [*ISINS, *(f"XS{number:010}" for number in new)]
        trades = [
            (f"T{ref}", _ACCOUNTS[ref % 3], isins[ref % len(isins)], day, chance.randint(1, 999), action, note)
            for ref in refs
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

    def history(self):
        """The ids that a later rerun of Monday would leave alone."""
        keys = self.store.keys(f"history/feed/lusid_default/transactions/{TUESDAY}")
        return set(pl.concat(map(self.store.scan, keys)).collect().rows())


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
