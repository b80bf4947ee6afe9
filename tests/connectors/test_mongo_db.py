from datetime import datetime

import pytest

from airflow_rcf.settings.errors import Stop


def test_a_filter_nested_documents_and_decimals(mongo, fetch):
    from bson import Decimal128

    amount = {"value": Decimal128("12345678901234567890.1234567890"), "ccy": "USD"}
    mongo.database.trades.insert_many(
        [
            {"_id": 2, "day": datetime(2025, 3, 10), "amount": amount, "tags": ["a", "b"]},
            {"_id": 1, "day": datetime(2025, 3, 10)},
            {"_id": 3, "day": datetime(2025, 3, 7)},
        ]
    )
    got = fetch(
        "MongoDB", "trades", connectionId=mongo.id, filter={"day": {"$date": "{{COBDATE:yyyy-MM-dd}}T00:00:00Z"}}
    )
    assert [row["_id"] for row in got.rows] == ["1", "2"]
    assert got.rows[1] == {
        "_id": "2",
        "day": "2025-03-10T00:00:00+00:00",
        "amount.value": "12345678901234567890.1234567890",
        "amount.ccy": "USD",
        "tags": "a|b",
    }


def test_each_fault_says_what_to_mend(mongo, fetch):
    mongo.database.prices.insert_one({})
    with pytest.raises(Stop, match=r'no collection ops.price .*Did you mean "prices"'):
        fetch("MongoDB", "price", connectionId=mongo.id)
    with pytest.raises(Stop, match=r"unknown.*operator"):
        fetch("MongoDB", "prices", connectionId=mongo.id, filter='{"a": {"$nope": 1}}')
    with pytest.raises(Stop, match="not Extended JSON"):
        fetch("MongoDB", "prices", connectionId=mongo.id, filter={"a": {"$oid": "x"}})
    with mongo.variant("docs", login="a", password="wrong-word"), pytest.raises(Stop, match=r'"docs".*Authentication'):
        fetch("MongoDB", "prices", connectionId="docs")
