"""Print the ids of test.jsonl that decon (PyPI `decontaminate`) finds in train.jsonl, with its default settings."""

import json
import tempfile
from pathlib import Path

import decon

items = [json.loads(line) for line in Path("test.jsonl").read_text().splitlines()]
with tempfile.TemporaryDirectory() as scratch_directory:
    train_directory, test_directory, report_directory = (Path(scratch_directory, name) for name in "abc")
    train_directory.mkdir()
    test_directory.mkdir()
    (train_directory / "train.jsonl").symlink_to(Path("train.jsonl").resolve())
    with (test_directory / "test.jsonl").open("w") as file:
        for index, item in enumerate(items):
            record = {"eval_key": "test", "eval_instance_index": index, "split": "test", "question": item["text"]}
            print(json.dumps({**record, "doc_id": index + 1, "fingerprint": item["id"]}), file=file)
    decon.detect(decon.Config(str(train_directory), str(test_directory), str(report_directory)))
    matches = [json.loads(line) for path in report_directory.rglob("*.jsonl") for line in path.read_text().splitlines()]
print(json.dumps(sorted({items[match["eval_instance_index"]]["id"] for match in matches})))
