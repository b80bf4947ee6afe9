import json
from decimal import Decimal

import polars as pl
from hypothesis import given
from hypothesis import strategies as st

from airflow_rcf.books.lusid.bodies import If, render_keyed
from airflow_rcf.expressions.numbers import NUMBER

texts = st.none() | st.text(max_size=4)
numbers = st.none() | st.integers(-(10**38) + 1, 10**38 - 1).map(lambda digits: Decimal(f"{digits}e-18"))


@given(st.lists(st.tuples(texts, texts, numbers), min_size=1, max_size=4))
def test_a_body_holds_exactly_the_values_that_are_there(records):
    rows = pl.DataFrame(records, {"a": pl.String, "b": pl.String, "n": NUMBER}, orient="row")
    a, b, n = map(pl.col, "abn")
    template = {"map": {"a": a, "b": b, "x": pl.col("absent")}, "list": [a, b], "if": If("n", {"n": n, "a": a}), "k": 1}

    template["nothing"] = If("a", pl.col("absent"))

    def expected(a, b, n):
        def filled(**values):
            return {key: value for key, value in values.items() if value is not None}

        optional = {} if n is None else {"if": filled(n=n, a=a)}
        return {"map": filled(a=a, b=b), "list": sorted(filled(a=a, b=b).values()), "k": 1, **optional}

    sent = json.loads(render_keyed(template, rows), parse_float=Decimal)
    for item in sent.values():
        item["list"].sort()
    assert sent == {str(at): expected(*record) for at, record in enumerate(records)}
