"""docs/compatibility.md names only keys and choices that exist, and is right about which have no effect."""

import re
from pathlib import Path

import pytest

from airflow_rcf.definition.entries import Details, Instance, ProcessorEntry
from airflow_rcf.definition.settings_catalogue import entries_of
from airflow_rcf.flows.processor import PROCESSORS, Processor
from airflow_rcf.record_capture import load_controls
from airflow_rcf.record_capture.control import ControlFile, FileControlSpec
from airflow_rcf.record_capture.instance import CaptureDetails
from airflow_rcf.record_capture.mapping import Mapping
from airflow_rcf.settings.keys import inlines_of, keys_of
from airflow_rcf.settings.names import fold_key

PAGE = (Path(__file__).parents[2] / "docs/compatibility.md").read_text()
SECTIONS = dict(re.findall(r"(?ms)^### (.*?)\n(.*?)(?=^##|\Z)", PAGE))
MODELS = {
    "Instance": Instance,
    "Definition": Details,
    "Processor": ProcessorEntry,
    "Common settings": Processor,
    "Integration settings": CaptureDetails,
    "Control file": ControlFile,
    "File spec": FileControlSpec,
    "Mapping file": Mapping,
    "Every load control": load_controls.LoadControl,
    "Properties": load_controls.PropertySpec,
}


def rows(heading):
    """The keys, choices and status of each row."""
    for *_, key, status in (line[2:-2].split(" | ") for line in SECTIONS[heading].strip().splitlines()[2:]):
        keys, _, choices = (re.findall("`(.*?)`", part) for part in key.partition(" = "))
        yield keys, choices, status


def look_up(model, path):
    """A test of the setting's choices, and its description. None if there is no such setting."""
    key, _, rest = path.partition(".")
    flat = {fold_key(label): ".".join(nested) for label, nested in model.flat_labels.items()}
    if fold_key(key) in flat:
        return look_up(model, flat[fold_key(key)])
    if known := keys_of(model).get(fold_key(key)):
        entry = next(entry for entry in entries_of(model) if entry.name == known.name)
        if not rest:
            return lambda choice: fold_key(choice) in known.choices, entry.info.description
        shapes = (shape for outer in entry.shapes for shape in (outer, *outer.members))
        return look_up(next(shape.model for shape in shapes if shape.model), rest)
    for inline in inlines_of(model).values():
        if fold_key(key) in inline.selectors:
            return inline.registry.find, ""
        if found := next(filter(None, (look_up(one, path) for one in inline.registry.all())), None):
            return found
    return None


@pytest.mark.parametrize("heading", SECTIONS)
def test_each_row_is_true_of_the_code(heading):
    model = MODELS.get(heading) or getattr(load_controls, heading, None) or PROCESSORS.find(heading)
    for keys, choices, status in rows(heading):
        assert re.match("Works|Differs: |No effect", status)
        for key in keys:
            found = look_up(model, key)
            assert found, key
            takes, description = found
            assert [choice for choice in choices if not takes(choice)] == []
            assert status.startswith("No effect") == bool(re.search("no effect|never changes", description)), key


def test_every_published_key_of_a_control_or_mapping_file_is_listed():
    listed = set(map(fold_key, re.findall(r"\w+", PAGE.partition("## Record capture")[2])))
    controls = [one for one in vars(load_controls).values() if getattr(one, "__module__", "") == load_controls.__name__]
    models = [FileControlSpec, Mapping, *(one for one in controls if isinstance(one, type))]
    published = {entry.key for model in models for entry in entries_of(model) if entry.facts["published"]}
    assert [key for key in published if fold_key(key) not in listed] == []
