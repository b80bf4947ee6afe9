import json
import re
from pathlib import Path

import pytest
from harness import load_holdings, pipeline, processor, read, write
from jsonschema import Draft7Validator

from airflow_rcf.definition.json_schema import json_schema
from airflow_rcf.runtime.load import find_definitions
from scripts.reference import PAGE, Page


@pytest.fixture(scope="module")
def validator():
    return Draft7Validator(json_schema())


def test_the_command_prints_a_valid_schema_that_can_sit_beside_definitions(rcf, tmp_path):
    Draft7Validator.check_schema(json.loads(text := rcf("schema").out))
    (tmp_path / "dataflow.schema.json").write_text(text)
    assert find_definitions(tmp_path) == []


@pytest.mark.parametrize("path", find_definitions(Path(__file__).parents[2] / "dags"), ids=lambda path: path.name)
def test_the_examples_meet_the_schema(validator, path):
    validator.validate(json.loads(path.read_text()) | {"$schema": "schema.json"})


def test_other_spellings_that_load_are_allowed(validator):
    validator.validate(pipeline(read(SOURCETYPE="", parserType="CSV", headerRow="2", nullValues="-", unknown="")))


@pytest.mark.parametrize(
    "step",
    [
        load_holdings(unitSource="Qty"),
        load_holdings("Replace"),
        processor("Ingets"),
        read(headerRow="second"),
        write(destination={"type": "Drive", "pth": "/out"}),
        processor("MapTransform", valueSources=[{"nme": "X"}]),
    ],
)
def test_a_mistake_is_marked(validator, step):
    assert not validator.is_valid(pipeline(step))


def test_the_reference_is_current():
    assert PAGE.read_text(encoding="utf-8") == Page().text(), "Run: python -m scripts.reference"


def test_each_link_of_the_reference_leads_to_one_heading():
    text = Page().text()
    anchors = [re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in re.findall("(?m)^#+ (.+)", text)]
    assert [link for link in re.findall(r"\]\(#(.+?)\)", text) if anchors.count(link) != 1] == []
