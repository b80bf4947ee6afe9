"""Finding and creating instruments, and changing their values."""

from collections.abc import Iterator, Sequence
from functools import cached_property, partial

import polars as pl

from airflow_rcf.books.limits import CURRENCY_PREFIX, LUID, UNKNOWN_INSTRUMENT
from airflow_rcf.books.lusid.bodies import If, Template, Verbatim, positions
from airflow_rcf.books.lusid.properties import as_map, defined, find_definition, values_of
from airflow_rcf.books.lusid.replies import Json, frame, is_pending
from airflow_rcf.books.lusid.sending import PARTIAL, Reply, Upsert, refused, together
from airflow_rcf.books.model import IDENTIFIER, Answer, Property
from airflow_rcf.books.rows import (
    INSTRUMENT_COLUMNS,
    TEXT,
    instrument_faults,
    look_up,
    named,
    refuse,
    told,
    with_absent,
)
from airflow_rcf.connectors.lusid_client import Refusal, Tenant, encode, route
from airflow_rcf.settings.errors import Stop, Transient, suggest

_PATH = "/api/api/instruments"
_AS_PROPERTY = "Instrument/default/"
_MOST_WRITTEN, _MOST_SOUGHT = 2000, 500
_REVISION = "rcf:revision"
_WOULD_BE_A_TWIN = "This replaces every unique identifier of {}, so LUSID would make a second one. Change it in LUSID."


class Instruments:
    def __init__(self, tenant: Tenant) -> None:
        self._tenant = tenant
        self._scopes: dict[str, str] = {}
        """Where each instrument that has been looked up lives, by LUID."""

    @cached_property
    def identifier_types(self) -> dict[str, bool]:
        """Whether each is unique."""
        listed = self._tenant.json("GET", f"{_PATH}/identifierTypes")["values"]
        return {LUID: True} | {one["identifierType"]: one["isUniqueIdentifierType"] for one in listed}

    def unique_types(self) -> frozenset[str]:
        return frozenset(type for type, is_unique in self.identifier_types.items() if is_unique)

    def read(self, scope: str, keys: Sequence[str]) -> pl.DataFrame:
        pages = self._tenant.pages(_PATH, scope=scope, limit=2000, instrumentPropertyKeys=self._properties(keys))
        found = frame((_record(one) for page in pages for one in page), INSTRUMENT_COLUMNS, keys)
        luid = pl.col("luid")
        return found.filter(~luid.str.starts_with(CURRENCY_PREFIX), luid != UNKNOWN_INSTRUMENT).sort(luid)

    def find(self, scope: str, type: str, values: pl.Series, keys: Sequence[str] = ()) -> pl.DataFrame:
        if type not in self.identifier_types:
            raise Stop(f'LUSID has no instrument identifier type "{type}".{suggest(type, self.identifier_types)}')
        if self.identifier_types[type]:
            matches = list(self._get(scope, type, values, keys).items())
        else:
            jobs = (partial(self._search, scope, type, batch) for batch in _distinct(values))
            pairs = list(together(self._tenant, jobs))
            by_luid = self._get(scope, LUID, pl.Series([luid for _, luid in pairs], dtype=TEXT), keys)
            matches = [(value, by_luid[luid]) for value, luid in pairs if luid in by_luid]
        return frame(
            ({"value": value} | _record(one) for value, one in matches), {"value": TEXT} | INSTRUMENT_COLUMNS, keys
        )

    def upsert(self, scope: str, rows: pl.DataFrame, properties: Sequence[Property]) -> Iterator[Answer]:
        rows = with_absent(rows, INSTRUMENT_COLUMNS | {"simple_type": TEXT})
        rows, faulty = refuse(rows, *instrument_faults(rows, self.unique_types(), partial(self.find, scope)))
        yield faulty
        values = list(as_map(rows, defined(self._tenant, properties)).values())
        yield from self._create(scope, rows.filter(pl.col("luid").is_null()), values)
        rows = rows.drop_nulls("luid")
        self._get(scope, LUID, rows["luid"].filter(~rows["luid"].is_in(list(self._scopes))), ())
        # Sent to any scope but its own, an instrument would be made a second time.
        home = pl.col("luid").replace_strict(self._scopes, default=scope, return_dtype=TEXT)
        for (own_scope,), own in rows.group_by(home.alias("rcf:scope"), maintain_order=True):
            yield from self._update(own_scope, own, values)

    def unset(self, scope: str, rows: pl.DataFrame) -> Iterator[Answer]:
        """LUSID refuses to remove what is not there, so each instrument is read first."""
        definitions = {
            key: find_definition(self._tenant, key) for key in self._properties(rows["key"].unique().to_list())
        }
        keys = [key for key, found in definitions.items() if found]
        dated = {key for key, found in definitions.items() if found and found.get("lifeTime") == "TimeVariant"}
        known = self._get(scope, LUID, rows["luid"], keys)

        def remove(own: pl.DataFrame) -> list[Answer]:
            luid, answers = own["luid"][0], []
            if luid not in known:
                return [Answer("refused", told(own, f"There is no instrument {luid}."))]
            for (key,), row in own.partition_by("key", as_dict=True).items():
                try:
                    is_staged = is_pending(self._remove(known[luid], key, key in dated))
                except Refusal as refusal:
                    # A call that was repeated may have found its work done.
                    is_gone = _record(self._get(scope, LUID, row["luid"], keys)[luid]).get(key) is None
                    answers.append(Answer("accepted", row) if is_gone else refused(row, refusal))
                else:
                    staged = Answer("pending", told(row, "LUSID staged it for approval."))
                    answers.append(staged if is_staged else Answer("accepted", row))
            return answers

        return together(self._tenant, (partial(remove, own) for own in rows.partition_by("luid")))

    def _remove(self, instrument: Json, key: str, is_dated: bool) -> Json:
        """A time-variant property is removed from when its present value began."""
        luid, type = instrument["lusidInstrumentId"], key.removeprefix(_AS_PROPERTY)
        path, scope = route(_PATH + "/{}/{}", LUID, luid), self._scopes[luid]
        property = next((one for one in instrument.get("properties") or [] if one["key"] == key), None)
        reply: Json = {}
        if type in instrument["identifiers"]:
            reply = self._tenant.json("POST", path, {"type": type}, scope=scope)
        elif property:
            since = property.get("effectiveFrom") if is_dated else None
            reply = self._tenant.json("POST", f"{path}/properties/$delete", [key], scope=scope, effectiveAt=since)
        return reply

    def _update(self, scope: str, rows: pl.DataFrame, values: list[If]) -> Iterator[Answer]:
        revised = []
        for answer in self._revise(scope, rows):
            if answer.verdict == "accepted" and values:
                revised.append(answer.rows)
            else:
                yield answer
        if revised:
            template = {"identifierType": LUID, "identifier": pl.col("luid"), "properties": values}
            params = {"scope": scope, **PARTIAL}
            rows = pl.concat(revised)
            has_values = pl.any_horizontal(pl.col(value.column).is_not_null() for value in values)
            yield Answer("accepted", rows.filter(~has_values))
            upsert = Upsert(self._tenant, f"{_PATH}/$batchupsertproperties", template, _MOST_WRITTEN, params)
            yield from upsert.all(rows.filter(has_values))

    def _create(self, scope: str, rows: pl.DataFrame, properties: list[If]) -> Iterator[Answer]:
        """LUSID needs much more to define a bond or a future, so any type but Equity makes a simple instrument."""
        is_simple = pl.col("type") != "Equity"
        definition = {
            "instrumentType": pl.when(is_simple).then(pl.lit("SimpleInstrument")).otherwise("type"),
            "domCcy": pl.col("currency"),
            "assetClass": pl.when(is_simple).then(pl.lit("Unknown")),
            "simpleInstrumentType": pl.when(is_simple).then(pl.coalesce("simple_type", "type")),
            "fgnCcys": If(
                "foreign_currency", Verbatim(pl.when(is_simple).then('["' + pl.col("foreign_currency") + '"]'))
            ),
        }
        template = {
            "name": pl.col("name"),
            "identifiers": {type: If(name, {"value": pl.col(name)}) for type, name in named(rows, IDENTIFIER).items()},
            "properties": properties,
            "definition": If("type", If("currency", definition)),
        }
        undefined = rows.filter(pl.col("type").is_not_null(), pl.col("currency").is_null())
        yield Answer("warned", told(undefined, "The instrument has no currency, so LUSID cannot be given its type."))
        yield from self._upsert(scope, template).all(rows)

    def _revise(self, scope: str, rows: pl.DataFrame) -> Iterator[Answer]:
        """An upsert may drop what it leaves out, so a new name or identifier is sent with all that LUSID has."""
        known, columns = self._get(scope, LUID, rows["luid"], ()), named(rows, IDENTIFIER)
        is_unknown = ~pl.col("luid").is_in(list(known))
        rows, faulty = refuse(
            rows,
            pl.when(is_unknown).then(pl.format("There is no instrument {}.", "luid")),
            pl.when(self._loses_identity(known, columns)).then(pl.format(_WOULD_BE_A_TWIN, "luid")),
        )
        yield faulty
        revisions = [
            _revision(known[luid], name, dict(zip(columns, identifiers, strict=True)))
            for luid, name, *identifiers in rows.select("luid", "name", *columns.values()).iter_rows()
        ]
        rows = rows.with_columns(pl.Series(_REVISION, revisions, TEXT))
        yield Answer("accepted", rows.filter(pl.col(_REVISION).is_null()).drop(_REVISION))
        for answer in self._upsert(scope, Verbatim(pl.col(_REVISION))).all(rows.drop_nulls(_REVISION)):
            yield Answer(answer.verdict, answer.rows.drop(_REVISION))

    def _loses_identity(self, known: dict[str, Json], columns: dict[str, str]) -> pl.Expr:
        """Whether a row replaces every unique identifier of its instrument."""
        changes = []
        for type in self.unique_types() - {LUID}:
            values = {luid: one["identifiers"].get(type) for luid, one in known.items()}
            old = pl.col("luid").replace_strict(values, default=None, return_dtype=TEXT)
            new = pl.coalesce(columns[type], old) if type in columns else old
            changes.append(old != new)
        return pl.any_horizontal(False, *changes) & pl.all_horizontal(True, *(one.fill_null(True) for one in changes))

    def _upsert(self, scope: str, template: Template) -> Upsert:
        def with_luids(reply: Reply, rows: pl.DataFrame) -> list[Answer]:
            made = {id: self._tenant.read(bytes(one))["lusidInstrumentId"] for id, one in (reply.values or {}).items()}
            luids = positions(rows).replace_strict(made, default=None, return_dtype=TEXT)
            accepted, *others = reply.answers(rows.with_columns(pl.col("luid").fill_null(luids)))
            rows = accepted.rows
            # A repeated call may report an instrument as unchanged, and not say which it is.
            for type, name in named(rows, IDENTIFIER).items():
                if self.identifier_types.get(type) and rows["luid"].has_nulls():
                    found = self.find(scope, type, rows[name]).select("value", "luid")
                    rows = rows.with_columns(pl.col("luid").fill_null(look_up(pl.col(name), found)))
            rows, unidentified = refuse(
                rows, pl.when(pl.col("luid").is_null()).then(pl.lit("LUSID did not give it a LUID."))
            )
            return [Answer("accepted", rows), unidentified, *others]

        return Upsert(self._tenant, _PATH, template, _MOST_WRITTEN, {"scope": scope}, with_luids)

    def _get(self, scope: str, type: str, values: pl.Series, keys: Sequence[str]) -> dict[str, Json]:
        params = {"identifierType": type, "scope": scope, "propertyKeys": self._properties(keys)}

        def get(batch: list[str]) -> list[tuple[str, Json]]:
            found = self._tenant.json("POST", f"{_PATH}/$get", batch, **params).get("values") or {}
            return [(value, one) for value, one in found.items() if _is_usable(one)]

        found = dict(together(self._tenant, (partial(get, batch) for batch in _distinct(values))))
        self._scopes |= {one["lusidInstrumentId"]: one.get("scope") or scope for one in found.values()}
        return found

    def _search(self, scope: str, type: str, values: list[str]) -> list[tuple[str, str]]:
        sought = [{"key": _AS_PROPERTY + type, "value": value} for value in values]
        results = self._tenant.json("POST", "/api/api/search/instruments", sought, scope=scope, masteredOnly=True)
        if len(results) != len(values):
            raise Transient(f"LUSID gave {len(results)} results for a search of {len(values)} identifiers.")
        return [
            (value, match["identifiers"][LUID]["value"])
            for value, result in zip(values, results, strict=True)
            for match in result.get("masteredInstruments") or []
        ]

    def _properties(self, keys: Sequence[str]) -> list[str]:
        """Identifiers come unasked."""
        return [key for key in dict.fromkeys(keys) if key.removeprefix(_AS_PROPERTY) not in self.identifier_types]


def _distinct(values: pl.Series) -> Iterator[list[str]]:
    listed = values.drop_nulls().unique(maintain_order=True).to_list()
    return (listed[start : start + _MOST_SOUGHT] for start in range(0, len(listed), _MOST_SOUGHT))


def _is_usable(instrument: Json) -> bool:
    return bool(instrument["state"] == "Active" and instrument["lusidInstrumentId"] != UNKNOWN_INSTRUMENT)


def _record(instrument: Json) -> Json:
    definition = instrument.get("instrumentDefinition") or {}
    return {
        "luid": instrument["lusidInstrumentId"],
        "name": instrument["name"],
        "type": definition.get("instrumentType"),
        "currency": instrument.get("domCcy") or definition.get("domCcy"),
        **{_AS_PROPERTY + type: value for type, value in instrument["identifiers"].items()},
        **values_of(instrument.get("properties")),
    }


def _revision(old: Json, name: str | None, given: dict[str, str | None]) -> str | None:
    """The request that gives an instrument this name and these identifiers, unless it has them."""
    identifiers = old["identifiers"] | {type: value for type, value in given.items() if value}
    if identifiers == old["identifiers"] and name in (None, old["name"]):
        return None
    request = {
        "name": name or old["name"],
        "identifiers": {type: {"value": value} for type, value in identifiers.items() if type != LUID},
        "definition": old.get("instrumentDefinition"),
        "lookThroughPortfolioId": old.get("lookthroughPortfolio"),
        "settlementCycle": old.get("settlementCycle"),
    }
    return encode({key: part for key, part in request.items() if part}).decode()
