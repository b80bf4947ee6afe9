import json
import os
import subprocess
import sys
from pathlib import Path

from harness import pipeline, processor, read, write

PACKAGE = """
from airflow_rcf.sdk import FieldUse, RowProcessor, setting


class Stamp(RowProcessor):
    "Marks each record with its desk."

    desk_name: str = setting("The desk.")

    def field_use(self):
        return FieldUse(reads=[], writes=["Desk"])

    def apply(self, records, ctx):
        records["Desk"] = records.constant(self.desk_name)
        return records
"""


def test_another_package_adds_a_processor(desk, tmp_path):
    (info := tmp_path / "environment/stamping-1.dist-info").mkdir(parents=True)
    (info / "METADATA").write_text("Name: stamping\nVersion: 1\n")
    (info / "entry_points.txt").write_text("[airflow_rcf.processors]\nStamp = stamping:Stamp\n")
    (info.parent / "stamping.py").write_text(PACKAGE)
    desk.put({"in.csv": "Id,Qty\n1,5\n"})
    definition = desk.define(pipeline(read(), processor("Stamp", deskName="Rates"), write()))
    command = [Path(sys.executable).with_name("rcf"), "run", definition, "--local", desk.book, "--json"]
    done = subprocess.run(command, env=os.environ | {"PYTHONPATH": str(info.parent)}, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    assert json.loads(done.stdout)["counts"]["loaded"] == 1
    assert desk.exported() == [{"Id": "1", "Qty": "5", "Desk": "Rates"}]
