"""Records that share a key, for the processors that choose among them or add them up."""

from collections.abc import Sequence

import polars as pl

from airflow_rcf.expressions.errors import Errors, complain, first_of, null_if_error, null_unless
from airflow_rcf.expressions.fields import Fields, columns_for, stack
from airflow_rcf.flows.context import StepContext
from airflow_rcf.records.batch import Records
from airflow_rcf.records.columns import HIDDEN_COLUMNS, ID, IS_LIVE, IS_REJECTED, IS_SET_ASIDE, LEG, ROW, STATE, State
from airflow_rcf.settings.names import fold


class Groups:
    """The whole input, in memory, with only the fields named. Every series here has a value for each of its rows."""

    def __init__(self, ctx: StepContext, key_fields: Sequence[str], other_fields: Sequence[str]) -> None:
        needs = {fold(name) for name in (*key_fields, *other_fields)}
        frame = stack([batch.frame[columns_for(batch.frame.columns, needs)] for batch in ctx.input.batches()])
        if frame.select(IS_SET_ASIDE.any()).item():  # emptied, they join no group and sway no reading of the others
            frame = frame.with_columns(pl.when(~IS_SET_ASIDE).then(pl.exclude(*HIDDEN_COLUMNS, ROW)))
        self.fields = Fields(frame)
        self._ctx = ctx
        self._values = values = [self.fields[name] for name in key_fields]
        self.keys = pl.DataFrame({str(at): value.trimmed for at, value in enumerate(values)})
        self.errors = first_of(*(value.errors for value in values))
        """Why a record fails here."""

    def fail(self, errors: Errors) -> None:
        self.errors = first_of(self.errors, errors)

    @property
    def members(self) -> pl.Series:
        live = self.fields.frame.select(IS_LIVE).to_series()
        return live if self.errors is None else live & self.errors.is_null()

    @property
    def came_back(self) -> pl.Series:
        """The diverted records that have come back by another flow."""
        is_diverted = pl.col(STATE) == State.DIVERTED
        if not self.fields.frame.select(is_diverted.any()).item():
            return self.fields.flags(False)
        return self.fields.frame.select(is_diverted & (~is_diverted).any().over(ID, LEG)).to_series()

    @property
    def has_key(self) -> pl.Series:
        """A record whose key is wholly empty is in no group."""
        return self.keys.select(pl.any_horizontal(pl.all().is_not_null())).to_series()

    def firsts(self, *apart: pl.Expr) -> pl.Series:
        """The position of the first row of each row's group. `apart` splits the groups further."""
        keys = self.keys.hstack(self.fields.frame.select(apart)) if apart else self.keys
        first = pl.when(self.has_key).then(pl.first("index").over(keys.columns)).otherwise("index")
        return keys.with_row_index().select(first).to_series()

    def _incomplete(self) -> Errors:
        """A message for each member whose group may be missing a record. A key that is not known matches any."""
        frame = self.fields.frame
        is_missing = frame.select(IS_REJECTED | (IS_LIVE & ~pl.lit(self.members))).to_series() & ~self.came_back
        if not is_missing.any():
            return None
        keys = self.keys.fill_null("").with_columns(any=True)
        known = [null_if_error(keys[str(at)], one.errors) for at, one in enumerate(self._values)]
        place = frame.select(place=self._ctx.input.places().fill_null("a record"))
        missing = pl.DataFrame(
            [*(null_unless(key, frame[STATE] != State.UNREADABLE) for key in known), keys["any"], *place]
        )
        missing, culprits = missing.filter(is_missing), []
        for pattern, some in missing.group_by(pl.col(keys.columns).is_not_null().name.prefix("has ")):
            on = [key for key, is_known in zip(keys.columns, pattern, strict=True) if is_known]
            lacking = some.select(*on, "place").unique(on, keep="first")
            culprits.append(keys.join(lacking, on=on, how="left", maintain_order="left")["place"])
            if on == ["any"] and self.members.any():
                self._ctx.error(f"{self._ctx.name} held every group back: {lacking['place'][0]} may belong to any.")
        culprit = pl.select(pl.min_horizontal(culprits)).to_series()
        is_held = culprit.is_not_null() & self.members & self.has_key
        return complain(is_held, "Its group is not whole: ", culprit, " could not be loaded.")

    def verdicts(self, **columns: pl.Series | None) -> pl.DataFrame:
        """A table that `verdicts_for` reads a batch at a time."""
        given = {"failed": self.errors, "held": self._incomplete(), **columns}
        return self.fields.frame.select(ROW, **{name: pl.lit(values) for name, values in given.items()})


def verdicts_for(records: Records, verdicts: pl.DataFrame) -> pl.DataFrame:
    """Fails and holds the batch's records as their groups require, and gives their rows of the table."""
    own = verdicts[verdicts[ROW].search_sorted(records.frame[ROW])]
    records.fail(own["failed"].cast(pl.String))
    records.hold(own["held"].cast(pl.String))
    return own
