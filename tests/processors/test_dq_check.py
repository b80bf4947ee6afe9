from harness import (
    csv,
    pipeline,
    processor,
    read,
    write,
)


def test_failed_records_also_leave_by_their_own_output(workspace):
    rules = [{"name": "size", "check": "Range", "field": "A", "max": 5}, {"check": "UniqueInBatch", "field": "B"}]
    steps = [processor("DQCheck", writes=["good", "bad"], rules=rules), write(), write("/bad.json", reads=["bad"])]
    run = workspace.run(pipeline(read(rowIdentifierField="B"), *steps), csv("A,B", "1,p", "9,q", ",p", ",r"))
    assert run.failures == {
        3: '[q] Rule "size" failed: A "9" is not at most 5.',
        4: '[p] Rule "UniqueInBatch" failed: B "p" has come before.',
    }
    assert [row["_DQErrors"][:9] for row in workspace.exported("bad.json")] == ['Rule "siz', 'Rule "Uni']
