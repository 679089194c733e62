"""Each kind of layout is recognised with no argument at all."""

import gzip
import io
import json

import numpy as np
import pandas as pd
import pytest

from gate.membership.detection.partition_names import parse_partition_name
from tests.init.samples import CLEAN, IDS, SOURCE, format_rows, format_table, format_table_with_column, get_row_counts
from tests.support import get_sizes, join_lines, list_errors

EIGHT_FOUR = {"train": 8, "test": 4}
TRAIN, TEST = IDS[:8], IDS[8:]


def save_to_bytes(save, *arguments, **options):
    save(out := io.BytesIO(), *arguments, **options)
    return out.getvalue()


def create_frame(numbers):
    return pd.read_csv(io.StringIO(format_table(numbers)))


def create_parquet(numbers):
    return save_to_bytes(
        create_frame(numbers).assign(image=[{"bytes": bytes([n]), "path": None} for n in numbers]).to_parquet
    )


def create_records(numbers):
    return create_frame(numbers).to_dict("records")


def create_images(directory, ids):
    return {f"{directory}/{id}.jpg": id for id in ids}


LAYOUTS = {
    "tables": CLEAN,
    "tables in folders": {
        "data/train/rows.csv": format_table(range(8)),
        "data/test/rows.csv": format_table(range(8, 12)),
    },
    "camel case": {"KDDTrain+.csv": format_table(range(8)), "KDDTest+.csv": format_table(range(8, 12))},
    "glued names": {"mnisttrain.csv": format_table(range(8)), "mnisttest.csv": format_table(range(8, 12))},
    "unlike names": {"train_v2.csv": format_table(range(8)), "test.csv": format_table(range(8, 12))},
    "tables as text": {"train.txt": format_table(range(8)), "test.txt": format_table(range(8, 12))},
    "titled": {name: "Exported 2026\n\n" + text for name, text in CLEAN.items()},
    "utf-16": {name: text.replace(",", ";").replace("\n", "\r\n").encode("utf-16") for name, text in CLEAN.items()},
    "gzip": {f"{name}.gz": gzip.compress(text.encode()) for name, text in CLEAN.items()},
    "workbooks": {
        "train.xlsx": save_to_bytes(create_frame(range(8)).to_excel),
        "test.xlsx": save_to_bytes(create_frame(range(8, 12)).to_excel),
    },
    "no header": {"train.csv": format_rows(range(8)), "test.csv": format_rows(range(8, 12))},
    "no label in test": {
        "train.csv": format_table(range(8)),
        "test.csv": create_frame(range(8, 12)).iloc[:, :2].to_csv(),
    },
    "beside a submission": {
        **CLEAN,
        "sample_submission.csv": "image_id,label\n" + join_lines(f"{id},a" for id in TEST),
    },
    "beside predictions": {
        **CLEAN,
        "test_predictions.csv": "image_id,score\n" + join_lines(f"{id},0.5" for id in TEST),
    },
    "beside labels": {
        "X_train.csv": format_table(range(8)),
        "X_test.csv": format_table(range(8, 12)),
        "y_train.csv": "y\n" + "a\n" * 8,
        "y_test.csv": "y\n" + "a\n" * 4,
    },
    "lists": {"train.txt": join_lines(TRAIN), "test.txt": join_lines(TEST)},
    "lists by extension": {"ids.train": join_lines(TRAIN), "ids.test": join_lines(TEST)},
    "headed lists": {"train.csv": join_lines(["name", *TRAIN]), "test.csv": join_lines(["name", *TEST])},
    "paths with spaces": {
        "train.txt": join_lines(f"my files/{id}.jpg" for id in TRAIN),
        "test.txt": join_lines(f"my files/{id}.jpg" for id in TEST),
    },
    "path and class": {
        "train.txt": join_lines(f"a/{id}.jpg 1" for id in TRAIN),
        "test.txt": join_lines(f"a/{id}.jpg" for id in TEST),
    },
    "path and text": {
        "train.txt": join_lines(f"{id}.wav|Well, this is {id} speaking" for id in TRAIN),
        "test.txt": join_lines(f"{id}.wav|Well, this is {id} speaking" for id in TEST),
    },
    "json arrays": {"train_ids.json": TRAIN, "test_ids.json": TEST},
    "json in text": {"train.txt": json.dumps([[0, 1, 2, 3], [4, 5, 6, 7]]), "test.txt": "[8, 9, 10, 11]"},
    "json records": {"train.json": create_records(range(8)), "test.json": create_records(range(8, 12))},
    "json lines": {
        "train.jsonl": join_lines(map(json.dumps, create_records(range(8)))),
        "test.jsonl": join_lines(map(json.dumps, create_records(range(8, 12)))),
    },
    "coco": {
        f"instances_{name}.json": {
            "images": [{"id": n, "file_name": f"{id}.jpg"} for n, id in enumerate(ids)],
            "annotations": [],
        }
        for name, ids in (("train", TRAIN), ("test", TEST))
    },
    "shards": {
        "data/train-00000-of-00002.parquet": create_parquet(range(4)),
        "data/train-00001-of-00002.parquet": create_parquet(range(4, 8)),
        "data/test-00000-of-00001.parquet": create_parquet(range(8, 12)),
    },
    "hashed shards": {
        "data/train-00000-of-00002-0a1b2c3d4e5f6a7b.parquet": create_parquet(range(4)),
        "data/train-00001-of-00002-9f8e7d6c5b4a3f2e.parquet": create_parquet(range(4, 8)),
        "data/test-00000-of-00001-1122334455667788.parquet": create_parquet(range(8, 12)),
    },
    "shards in folders": {
        "default/train/0000.parquet": create_parquet(range(4)),
        "default/train/0001.parquet": create_parquet(range(4, 8)),
        "default/test/0000.parquet": create_parquet(range(8, 12)),
    },
    "several tables a folder": {
        "train/a.csv": format_table(range(4)),
        "train/b.csv": format_table(range(4, 8)),
        "test/c.csv": format_table(range(8, 12)),
    },
    "json lists": {"splits.json": {"train": TRAIN, "test": TEST, "classes": ["a", "b"], "seed": 0}},
    "yaml lists": {"splits.yaml": f"train: {TRAIN}\ntest: {TEST}\n"},
    "npz lists": {"split.npz": save_to_bytes(np.savez, train=TRAIN, test=TEST, seed=0)},
    "wide lists": {"split.csv": pd.DataFrame({"train": pd.Series(TRAIN), "test": pd.Series(TEST)}).to_csv()},
    "wide flags": {"split.csv": "id,train,test\n" + join_lines(f"{id},{id in TRAIN},{id in TEST}" for id in IDS)},
    "column": {"rows.csv": format_table_with_column("split", lambda n: "train" if n < 8 else "test")},
    "column by its values": {"rows.csv": format_table_with_column("Usage", lambda n: "train" if n < 8 else "test")},
    "headerless column": {"partition.txt": join_lines(f"{id}.jpg {'train' if id in TRAIN else 'test'}" for id in IDS)},
    "folders": create_images("data/train", TRAIN) | create_images("data/test", TEST),
    "yolo": {
        **create_images("images/train", TRAIN),
        **create_images("images/test", TEST),
        **{f"labels/{'train' if id in TRAIN else 'test'}/{id}.txt": "0 0.5 0.5 0.1 0.1" for id in IDS},
        "data.yaml": "train: images/train\ntest: images/test\nnames: [cat]\n",
    },
    "folders beside results": create_images("train", TRAIN)
    | create_images("test", TEST)
    | {"results.csv": "split,f1\ntrain,1\ntest,0"},
    "images and masks": create_images("train/images", TRAIN)
    | create_images("test/images", TEST)
    | create_images("train/masks", TRAIN),
}
WITH_SOURCE = {
    "lists": {"train.txt": join_lines(TRAIN), "test.txt": join_lines(TEST)},
    "lists with another heading": {"train.csv": join_lines(["name", *TRAIN]), "test.csv": join_lines(["name", *TEST])},
    "lists of paths": {
        "train.txt": join_lines(f"x/{id}.png" for id in TRAIN),
        "test.txt": join_lines(f"x/{id}.png" for id in TEST),
    },
    "headerless tables": {
        "train.txt": join_lines(f"{id} 0" for id in TRAIN),
        "test.txt": join_lines(f"{id} 0" for id in TEST),
    },
    "tables": CLEAN,
    "positions": {
        "train_idx.npy": save_to_bytes(np.save, np.arange(8)),
        "test_idx.npy": save_to_bytes(np.save, np.arange(8, 12)),
    },
    "json positions": {"split.json": {"train": list(range(8)), "test": list(range(8, 12))}},
    "membership table": {
        "splits.csv": "image_id,set\n" + join_lines(f"{id},{'train' if id in TRAIN else 'test'}" for id in IDS)
    },
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_layout_without_a_source(init, layout):
    _, _, audit = init(LAYOUTS[layout])
    assert (audit["verdict"], get_row_counts(audit)) == ("ACCEPT", EIGHT_FOUR)


@pytest.mark.parametrize("named", [False, True])
@pytest.mark.parametrize("layout", WITH_SOURCE)
def test_source_is_tied_to_the_membership(init, layout, named):
    files = {"meta/images.csv": SOURCE, **WITH_SOURCE[layout]}
    contract, _, audit = init(files, *(files if named else ()))
    assert "meta/images.csv" in str(contract) or layout == "tables"
    assert (audit["verdict"], get_row_counts(audit)) == ("ACCEPT", EIGHT_FOUR)
    assert audit["checks"]["group-overlap"] == "pass"


@pytest.mark.parametrize(
    "files",
    [
        {"train.txt": "p0\np1\np2\np3\n", "test.txt": "p4\np5\n"},
        {"splits.csv": "patient_id,split\np0,train\np1,train\np2,train\np3,train\np4,test\np5,test\n"},
    ],
)
def test_membership_of_whole_groups(init, files):
    contract, _, audit = init({"images.csv": SOURCE, **files})
    assert (contract["membership"]["holds"], contract["rows"]["id"]) == ("patient", "image_id")
    assert get_sizes(audit) == {"train": (8, 4), "test": (4, 2)}


def test_integer_ids_are_not_taken_for_positions(init):
    source = "id,x\n" + join_lines(f"{n},0.5" for n in range(1, 13))
    contract, _, audit = init(
        {"all.csv": source, "train.txt": join_lines(range(1, 9)), "test.txt": join_lines(range(9, 13))}
    )
    assert (contract["rows"], audit["verdict"]) == ({"id": "id"}, "ACCEPT")


def test_positions_are_not_taken_for_integer_ids(init):
    source = "id,x\n" + join_lines(f"{n},0.5" for n in range(1, 13))
    contract, _, audit = init(
        {"all.csv": source, "train.txt": join_lines(range(8)), "test.txt": join_lines(range(8, 12))}
    )
    assert (contract["membership"]["holds"], audit["verdict"]) == ("positions", "ACCEPT")


def test_unrelated_table_is_no_source(init):
    contract, _, _ = init({"results.csv": "run_id,score\na,0.1\nb,0.2\n", **LAYOUTS["lists"]})
    assert "source" not in contract


def test_fold_column(init):
    contract, _, audit = init({"rows.csv": format_table_with_column("kfold", lambda n: -1 if n > 8 else n // 3)})
    assert contract["membership"] == {"fold": "kfold", "test": "-1"}
    assert [get_row_counts(audit, n) for n in range(3)] == [{"train": 6, "validation": 3, "test": 3}] * 3


def test_numbered_partitions_beside_a_source(init):
    partition = join_lines(f"{id}.jpg {n // 8}" for n, id in enumerate(IDS))
    people = join_lines(f"{id}.jpg {n // 2}" for n, id in enumerate(IDS))
    contract, _, audit = init({"list_eval_partition.txt": partition, "people.txt": people})
    assert (contract["partitions"]["0"], get_row_counts(audit)) == ({"role": "train"}, {"0": 8, "1": 4})


def test_second_split_in_the_table_is_named(init):
    table = "id,split,fold\n" + join_lines(
        f"{id},{'train' if id in TRAIN else 'test'},{n % 3}" for n, id in enumerate(IDS)
    )
    _, output, audit = init({"rows.csv": table})
    assert get_row_counts(audit) == EIGHT_FOUR
    assert "split-gate init rows.csv --fold fold --name NAME" in output


def test_flag_column(init):
    contract, _, audit = init({"rows.csv": format_table_with_column("is_test", lambda n: n >= 8)})
    assert contract["partitions"] == {"True": {}, "False": {"role": "train"}}
    assert get_row_counts(audit) == {"False": 8, "True": 4}


def test_keys_that_only_contain_a_partitions_name(init):
    contract, _, audit = init({"split.json": {"train_ids": TRAIN, "val_ids": TEST, "train_labels": [0] * 8}})
    assert contract["partitions"] == {"train_ids": {"role": "train"}, "val_ids": {"role": "validation"}}
    assert get_row_counts(audit) == {"train_ids": 8, "val_ids": 4}


def test_series_of_files_gives_several_splits(init, project):
    folds = {
        f"fold_{n}.json": {"train": IDS[: 4 * n] + IDS[4 * n + 4 :], "val": IDS[4 * n : 4 * n + 4]} for n in range(3)
    }
    contract, _, audit = init(folds)
    assert contract["membership"] == {"lists": "fold_*.json"}
    assert len(audit["splits"]) == 3
    assert "scheme: kfold" in (project.root / "split-contract.yaml").read_text()


def test_trainval_is_train_where_there_is_no_other(init):
    contract, _, _ = init({"trainval.txt": join_lines(TRAIN), "test.txt": join_lines(TEST)})
    assert contract["partitions"] == {"trainval": {"role": "train"}, "test": {}}


def test_second_test_set(init):
    _, _, audit = init(
        {"train.txt": join_lines(TRAIN), "test.txt": join_lines(TEST[:1]), "test2.txt": join_lines(TEST[1:])}
    )
    assert get_row_counts(audit) == {"train": 8, "test": 1, "test2": 3}


def test_texts_are_rows_without_an_id(init):
    message = [f"show me {'all ' * (n % 3)}flights to gate {n}" for n in range(30)]
    files = {"train/seq.in": join_lines(message[:20] + message[:1]), "test/seq.in": join_lines(message[19:])}
    _, _, audit = init(files | {"train/label": "flight\n" * 21, "test/label": "flight\n" * 11})
    assert [error[:2] for error in list_errors(audit)] == [("duplicates", 1)]


def test_class_folders_are_the_label_and_copies_are_found(init):
    files = {
        f"{part}/{kind}/{n}.png": f"{part}{kind}{n}"
        for part in ("train", "test")
        for kind in ("cat", "dog")
        for n in "12"
    }
    _, _, audit = init(files | {"test/dog/3.png": "traindog1"})
    assert list(audit["splits"][0]["partitions"]["test"]["classes"]) == ["cat", "dog"]
    assert [error[:2] for error in list_errors(audit)] == [("duplicates", 1)]


def test_partitions_can_be_assigned(init):
    _, _, audit = init(
        {"2024.csv": format_table(range(8)), "2025.csv": format_table(range(8, 12))}, "train=2024.csv", "test=2025.csv"
    )
    assert get_row_counts(audit) == EIGHT_FOUR


def test_assigned_partition_joins_the_named_ones(init):
    files = {
        "train.csv": format_table(range(8)),
        "test.csv": format_table(range(8, 10)),
        "abroad.csv": format_table(range(10, 12)),
    }
    _, _, audit = init(files, "train.csv", "test.csv", "external=abroad.csv")
    assert get_row_counts(audit) == {"train": 8, "external": 2, "test": 2}


def test_list_of_another_name_is_offered(init, project):
    _, output, _ = init({"splits.json": {"train": TRAIN, "test": TEST[1:], "calibration": TEST[:2]}})
    assert "calibration in splits.json" in output
    file = project.root / "split-contract.yaml"
    file.write_text(file.read_text().replace("# calibration", "calibration"))
    assert ("repeated-rows", 1, ["img09"]) in list_errors(project.audit())


def test_source_may_be_named_like_a_partition(init):
    _, _, audit = init({"test.csv": SOURCE, **LAYOUTS["lists"]}, "train.txt", "test.txt", "--source", "test.csv")
    assert (audit["checks"]["missing-rows"], get_row_counts(audit)) == ("pass", EIGHT_FOUR)


@pytest.mark.parametrize("path", ["interval.csv", "devices.csv", "values.csv", "tests/a.csv", "train_test_split.txt"])
def test_lookalike_names_are_no_partition(path):
    name = parse_partition_name(path)
    assert name is None or not name.is_delimited


def test_dropped_rows_are_reported_and_are_a_finding_under_the_source_option(init, project):
    files = {"images.csv": SOURCE, "train.txt": join_lines(TRAIN[1:]), "test.txt": join_lines(TEST)}
    contract, output, _ = init(files)
    assert contract["membership"]["unused"] == "allowed"
    assert "1 row is in images.csv but in no partition" in output
    assert "missing-rows: 1 " in project.run("init", "--dry-run", "--source", "images.csv").output


@pytest.mark.parametrize(("combined", "expected_errors"), [(IDS[:8], []), (IDS[2:10], [("repeated-rows", 2)])])
def test_trainval_is_a_partition_only_if_it_has_test_rows(init, combined, expected_errors):
    lists = {"train": IDS[:6], "val": IDS[6:8], "test": TEST, "trainval": combined}
    _, _, audit = init({f"{name}.txt": join_lines(ids) for name, ids in lists.items()})
    assert [error[:2] for error in list_errors(audit)] == expected_errors
    assert ("trainval" in get_row_counts(audit)) == bool(expected_errors)


@pytest.mark.parametrize("named", [False, True])
def test_every_fold_directory_is_audited_with_the_shared_test_file(init, named):
    files = {"cv/test.txt": join_lines(TEST)}
    for fold in range(2):
        files[f"cv/fold_{fold}/train.txt"] = join_lines([*TRAIN[fold::2], *TEST[:fold]])
        files[f"cv/fold_{fold}/val.txt"] = join_lines(TRAIN[1 - fold :: 2])
    contract, _, audit = init(files, *(files if named else ()))
    assert contract["membership"]["files"]["train"] == "cv/fold_{fold}/train.txt"
    assert list_errors(audit) == [("repeated-rows", 1, ["img08"])]


def test_directories_of_images_in_folds(init):
    files = {}
    for fold in (1, 2):
        files |= create_images(f"fold{fold}/train", IDS[fold - 1 :: 2]) | create_images(
            f"fold{fold}/val", IDS[2 - fold :: 2]
        )
    _, _, audit = init(files)
    assert (audit["verdict"], len(audit["splits"])) == ("ACCEPT", 2)


def test_numbered_files_with_no_common_rows_are_shards(init):
    files = {"train_0.csv": range(4), "train_1.csv": range(4, 8), "test.csv": range(8, 12)}
    _, _, audit = init({name: format_table(numbers) for name, numbers in files.items()})
    assert (len(audit["splits"]), get_row_counts(audit)) == (1, EIGHT_FOUR)


def test_an_archived_split_is_named_but_not_chosen(init):
    archived = {"old/train.csv": format_table(range(10)), "old/test.csv": format_table(range(4, 12))}
    _, output, audit = init({f"data/{name}": text for name, text in CLEAN.items()} | archived)
    assert get_row_counts(audit) == EIGHT_FOUR
    assert "split-gate init old/train.csv old/test.csv --name NAME" in output


def test_a_subdivided_train_file_keeps_the_test_file(init):
    files = CLEAN | {"train_part.csv": format_table(range(6)), "val_part.csv": format_table(range(6, 8))}
    assert get_row_counts(init(files)[2]) == {"train": 6, "val": 2, "test": 4}


def test_a_subset_of_the_test_file_is_no_partition(init):
    _, output, audit = init(CLEAN | {"test_small.csv": format_table(range(8, 10))})
    assert (audit["verdict"], get_row_counts(audit)) == ("ACCEPT", EIGHT_FOUR)
    assert "test_small.csv" in output


def test_files_beside_a_subdirectory_are_rows(init):
    files = create_images("train", TRAIN) | create_images("test", TEST[:1]) | create_images("test/images", TEST[1:])
    assert get_row_counts(init(files)[2]) == EIGHT_FOUR


def test_fold_column_with_a_test_file(init):
    folds = "id,fold\n" + join_lines(f"{id},{index % 2}" for index, id in enumerate(TRAIN))
    _, _, audit = init({"train_folds.csv": folds, "test.csv": join_lines(["id", *TEST])})
    assert (len(audit["splits"]), get_row_counts(audit)) == (2, {"train": 4, "validation": 4, "test": 4})


def test_lists_of_records_in_one_file(init):
    _, _, audit = init({"data.json": {"train": create_records(range(8)), "test": create_records(range(8, 12))}})
    assert (audit["verdict"], get_row_counts(audit)) == ("ACCEPT", EIGHT_FOUR)


def test_further_held_out_lists_are_partitions(init):
    _, _, audit = init({"split.json": {"train": TRAIN, "test_seen": TEST[:1], "test_unseen": TEST[1:]}})
    assert get_row_counts(audit) == {"train": 8, "test_seen": 1, "test_unseen": 3}


def test_table_with_no_split_is_planned(init, project):
    contract, output, _ = init({"images.csv": SOURCE})
    assert (contract["stage"], contract["groups"]) == ("planned", {"patient": "patient_id"})
    assert "ACCEPT" not in output
    assert not (project.root / "split-artifact.json").exists()
