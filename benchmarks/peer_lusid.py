"""python peer_lusid.py URL FILE: loads the trades with FINBOURNE's cocoon, and prints the seconds after its imports."""

import os
import sys
import time

import pandas as pd
from finbourne.sdk.extensions import SyncApiClientFactory
from finbourne_sdk_utils.cocoon.cocoon import load_from_data_frame

url, file = sys.argv[1:]
# The SDK would send even loopback calls to a proxy that the environment names.
os.environ.pop("FBN_PROXY_ADDRESS", None)
start = time.perf_counter()
trades = pd.read_csv(file)
trades["Type"] = trades["Side"].map({"B": "Buy", "S": "Sell"})
trades["Amount"] = trades["Units"] * trades["Price"]
loaded = load_from_data_frame(
    SyncApiClientFactory(os.devnull, {"FBN_BASE_URL": url, "FBN_ACCESS_TOKEN": "benchmark"}),
    scope="Bench",
    data_frame=trades,
    mapping_required={
        "code": "Fund",
        "transaction_id": "Ref",
        "type": "Type",
        "transaction_date": "Traded",
        "settlement_date": "Settled",
        "units": "Units",
        "transaction_price.price": "Price",
        "transaction_price.type": "$Price",
        "total_consideration.amount": "Amount",
        "total_consideration.currency": "Ccy",
    },
    mapping_optional={},
    file_type="transactions",
    identifier_mapping={"Isin": "Isin"},
    property_columns=["Broker", "Desk"],
    properties_scope="Bench",
)
if errors := loaded["transactions"]["errors"]:
    sys.exit(str(errors[0]))
print(time.perf_counter() - start)
