from harness import (
    csv,
    pipeline,
    processor,
    read,
    write,
)


def test_behind_a_merge_a_field_must_come_from_some_file(workspace):
    steps = [read("/a.csv", writes=["a"]), read("/b.csv", writes=["b"]), processor("Merge", ["a", "b"])]
    files = {"a.csv": csv("Key,Left", "1,l"), "b.csv": csv("KEY,Right", "2,r")}
    assert workspace.run(pipeline(*steps, write(columnOrder=["key", "Right"])), files).counts == {"loaded": 2}
    assert '"Right"' in workspace.run(pipeline(*steps, write(columnOrder=["Rihgt"]))).report.errors[0]
