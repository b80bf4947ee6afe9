from airflow_rcf.runtime.load import find_definitions


def test_only_definitions_are_found_in_a_folder(workspace):
    broken, _ = workspace.define('{"tasks": [', "broken.json"), workspace.define({"portfolios": []}, "seed.json")
    assert find_definitions(broken.parent) == [broken]
