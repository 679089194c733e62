"""`make`, and the replay of what it made."""

import gzip
import json

import numpy as np
import pytest
from sklearn import model_selection

from tests.support import IDS, TWENTY_ROWS, TWENTY_TERMS, get_sizes, list_errors

COUNT = 120
ROW_IDS = np.array([f"s{row:03}" for row in range(COUNT)])
PATIENTS = np.array([1 + row * row // 1200 for row in range(COUNT)])  # 1 to 12: as text, they sort differently
LABELS = np.array([(9, 10, 11)[row % 3] for row in range(COUNT)])
DAYS = np.datetime64("2026-01-01") + np.arange(COUNT)[::-1].astype("timedelta64[D]")
SOURCE = "id,patient,label,day\n" + "".join(
    f"{','.join(map(str, row))}\n" for row in zip(ROW_IDS, PATIENTS, LABELS, DAYS, strict=True)
)
HEAD = "version: 1\nsource: rows.csv\nrows: {id: id, label: label, time: day}\n"
GROUPED = "groups: {patient: patient}\n"


def make(project, terms, *arguments, source=SOURCE, head=HEAD):
    project.write({"rows.csv": source, "split-contract.yaml": head + terms})
    return project.run("make", *arguments)


def assert_accepted(project, run):
    assert run.exit_code == 0, run.output
    audit = project.audit()
    assert (list_errors(audit), audit["checks"]["replay"]) == ([], "pass")
    return audit


def read_all_files(project):
    return {path.name: path.read_bytes() for path in project.root.rglob("*") if path.is_file()}


def as_lists(membership):
    splits = membership if isinstance(membership, list) else [membership]
    return [list(split.values()) for split in splits]


@pytest.mark.parametrize(("seed", "expected"), [(0, ["r02"]), (5, IDS[4:])])
def test_the_twenty_rows(project, seed, expected):
    terms = f"splitter: {{name: GroupShuffleSplit, test_size: 0.2, random_state: {seed}}}\n"
    assert_accepted(project, make(project, terms, source=TWENTY_ROWS, head=TWENTY_TERMS))
    assert project.artifact()["membership"]["test"] == expected


@pytest.mark.parametrize(
    ("name", "parameters"),
    [
        ("ShuffleSplit", {"n_splits": 3, "test_size": 0.25, "random_state": 1}),
        ("StratifiedShuffleSplit", {"n_splits": 1, "test_size": 31, "random_state": 2}),
        ("GroupShuffleSplit", {"n_splits": 1, "train_size": 0.75, "random_state": 3}),
        ("KFold", {"n_splits": 4}),
        ("KFold", {"shuffle": True, "random_state": 4}),
        ("StratifiedKFold", {"n_splits": 3, "shuffle": True, "random_state": 5}),
        ("GroupKFold", {"n_splits": 3}),
        ("StratifiedGroupKFold", {"n_splits": 3, "shuffle": True, "random_state": 6}),
        ("RepeatedKFold", {"n_splits": 2, "n_repeats": 2, "random_state": 7}),
        ("RepeatedStratifiedKFold", {"n_splits": 2, "n_repeats": 2, "random_state": 8}),
        ("LeaveOneGroupOut", {}),
    ],
)
def test_each_splitter_draws_what_scikit_learn_draws(project, name, parameters):
    is_grouped = "Group" in name
    terms = GROUPED * is_grouped + f"splitter: {json.dumps({'name': name, **parameters})}\n"
    assert_accepted(project, make(project, terms))
    pairs = getattr(model_selection, name)(**parameters).split(ROW_IDS, LABELS, PATIENTS if is_grouped else None)
    assert as_lists(project.artifact()["membership"]) == [[sorted(ROW_IDS[side]) for side in pair] for pair in pairs]


@pytest.mark.parametrize("of", ["train", "test"])
def test_a_second_stage_is_mapped_back_to_the_source(project, of):
    first = "name: train_test_split, test_size: 30%, stratify: true, random_state: 9"
    assert_accepted(project, make(project, f"splitter: {{{first}, then: {{of: {of}, test_size: 0.5}}}}\n"))
    train, test = model_selection.train_test_split(ROW_IDS, test_size=0.3, stratify=LABELS, random_state=9)
    halves = model_selection.train_test_split(train if of == "train" else test, test_size=0.5, random_state=9)
    expected = [*halves, test] if of == "train" else [train, *halves]
    assert project.artifact()["membership"] == dict(
        zip(("train", "validation", "test"), map(sorted, expected), strict=True)
    )


def test_sizes_and_a_second_stage_come_from_the_partitions(project):
    terms = "partitions: {train: {}, val: {groups: 2}, test: {groups: 25%}}\nsplitter: {name: GroupShuffleSplit}\n"
    audit = assert_accepted(project, make(project, GROUPED + terms))
    assert [groups for _, groups in get_sizes(audit).values()] == [7, 2, 3]


def test_folds_beside_a_sealed_test_set(project):
    splitter = "splitter: {name: GroupShuffleSplit, test_size: 2, then: {name: GroupKFold, n_splits: 5}}\n"
    audit = assert_accepted(project, make(project, GROUPED + "membership: {fold: fold}\n" + splitter))
    assert (len(audit["splits"]), get_sizes(audit)["test"][1]) == (5, 2)


def test_time_series_follows_the_time_column(project):
    terms = "membership: {unused: allowed}\ntime: {ordered: true}\nsplitter: {name: TimeSeriesSplit, n_splits: 2}\n"
    assert_accepted(project, make(project, terms))
    assert as_lists(project.artifact()["membership"])[0] == [ROW_IDS[80:].tolist(), ROW_IDS[40:80].tolist()]


def test_a_cutoff_leaves_out_the_gap(project):
    assert_accepted(project, make(project, "time: {cutoff: 2026-04-21, gap: 7d}\nsplitter: {name: cutoff}\n"))
    assert project.artifact()["membership"] == {"train": ROW_IDS[17:].tolist(), "test": ROW_IDS[:10].tolist()}


def test_two_cutoffs_give_three_partitions(project):
    terms = "time: {ordered: true}\nsplitter: {name: cutoff, at: 2026-04-21, then: {at: 2026-04-01}}\n"
    assert get_sizes(assert_accepted(project, make(project, terms))) == {
        "train": (90,),
        "validation": (20,),
        "test": (10,),
    }


CONSTRAINED = (
    GROUPED + "partitions: {train: {}, val: {rows: 15%}, test: {groups: 3, rows: 20%}}\nsplitter: {name: constrained}\n"
)


def test_constrained_is_the_same_everywhere_and_in_any_row_order(project):
    audit = assert_accepted(project, make(project, CONSTRAINED))
    assert (get_sizes(audit)["val"][0], get_sizes(audit)["test"]) == (18, (24, 3))
    drawn = project.artifact()["membership"]
    assert sorted(set(PATIENTS[np.isin(ROW_IDS, drawn["test"])])) == [3, 6, 9]
    header, *rows = SOURCE.splitlines(keepends=True)
    assert_accepted(project, make(project, CONSTRAINED, "--reason", "Sorted.", source=header + "".join(rows[::-1])))
    assert {name: sorted(ids) for name, ids in project.artifact()["membership"].items()} == drawn


def test_constrained_still_replays_when_the_terms_are_widened(project):
    make(project, CONSTRAINED)
    project.write({"split-contract.yaml": HEAD + CONSTRAINED.replace("rows: 15%", "rows: {min: 5%, max: 40%}")})
    assert project.audit()["checks"]["replay"] == "pass"


def test_constrained_keeps_linked_groups_together(project):
    source = "id,patient,site\n" + "".join(f"{row},p{row // 2},s{row // 6}\n" for row in range(60))
    head = "version: 1\nsource: rows.csv\nrows: {id: id}\ngroups: {patient: patient, site: site}\n"
    terms = "partitions: {train: {}, test: {groups: 20%}}\nsplitter: {name: constrained}\n"
    assert get_sizes(assert_accepted(project, make(project, terms, source=source, head=head)))["test"] == (12, 6, 2)


HOLDOUT, FOLDS = "splitter: {name: GroupShuffleSplit, test_size: 3}\n", "splitter: {name: GroupKFold, n_splits: 3}\n"
EXTENSIONS = ["txt", "csv", "tsv", "json", "jsonl", "yaml", "npy", "parquet", "txt.gz"]


@pytest.mark.parametrize(
    ("membership", "splitter"),
    [
        *((f"files: {{train: out/train.{each}, test: out/test.{each}}}", HOLDOUT) for each in EXTENSIONS),
        *((f"lists: split.{each}", HOLDOUT) for each in ("json", "yaml", "npz", "csv", "parquet")),
        *((f"column: part, table: split.{each}", HOLDOUT) for each in ("csv", "json", "jsonl", "parquet")),
        ("files: {train: {path: s.json, key: a}, test: {path: s.json, key: b}}", HOLDOUT),
        ("files: {train: train.npy, test: test.csv}, holds: positions", HOLDOUT),
        ("files: {train: train.txt, test: test.csv}, holds: patient", HOLDOUT),
        ("column: part, table: split.csv, holds: patient", HOLDOUT),
        ("column: part, table: split.csv, columns: [part, id], delimiter: '|'", HOLDOUT),
        ("column: part", HOLDOUT),
        ("fold: fold", FOLDS),
        ("fold: fold, table: folds.csv", FOLDS),
        ("lists: folds.json, scheme: kfold", FOLDS),
        ("lists: 'fold_*.csv', scheme: kfold", FOLDS),
    ],
)
def test_every_form_is_written_and_can_be_replaced(project, membership, splitter):
    terms = GROUPED + f"membership: {{{membership}}}\n"
    assert_accepted(project, make(project, terms + splitter))
    first = project.artifact()["id"]
    reseeded = splitter.replace("}", ", random_state: 1" + ", shuffle: true" * (splitter == FOLDS) + "}")
    project.write({"split-contract.yaml": HEAD + terms + reseeded})
    before = read_all_files(project)
    refused = project.run("make")
    assert (refused.exit_code, read_all_files(project)) == (2, before)
    assert "--reason" in refused.stderr
    assert_accepted(project, project.run("make", "--reason", "A new seed."))
    assert [(entry["id"], entry["reason"]) for entry in project.artifact()["supersedes"]] == [(first, "A new seed.")]


@pytest.mark.parametrize(
    "rows",
    [
        "{}",
        r"{id: {column: id, pattern: '^s(\d+)'}}",
        "{id: [patient, id]}",
        "{id: id, exclude: {path: skip.txt, reason: Bad.}}",
    ],
)
@pytest.mark.parametrize(
    "membership",
    [
        "{}",
        "{files: {train: a.txt, test: b.json}}",
        "{files: {train: a.csv, test: b.csv}}",
        "{column: part, table: t.csv}",
        "{column: part}",
    ],
)
def test_every_kind_of_id(project, rows, membership):
    project.write({"skip.txt": "s005\n"})
    terms = f"rows: {rows}\nsplitter: {{name: ShuffleSplit, test_size: 20}}\n" + f"membership: {membership}\n" * (
        membership != "{}"
    )
    audit = assert_accepted(project, make(project, terms, head="version: 1\nsource: rows.csv\n"))
    assert get_sizes(audit) == {"train": (99 if "exclude" in rows else 100,), "test": (20,)}


UNTIDY = 'Export of 2026\r\n\r\nid;note\r\na;"two\r\nlines; ""quoted"""\r\n;\r\n007; é \r\nc\r\nd;=1+1'
EDITED = (
    'Export of 2026\r\n\r\nid;note;part\r\na;"two\r\nlines; ""quoted""";train\r\n'
    ";\r\n007; é ;train\r\nc;;train\r\nd;=1+1;test"
)


@pytest.mark.parametrize(
    "save",
    [
        str.encode,
        lambda text: text.encode("utf-8-sig"),
        lambda text: b"\xfe\xff" + text.encode("utf-16-be"),
        lambda text: gzip.compress(text.encode(), mtime=0),
    ],
)
def test_a_column_is_added_without_touching_another_byte(project, save):
    terms = "membership: {column: part}\nsplitter: {name: train_test_split, test_size: 1, shuffle: false}\n"
    run = make(project, terms, source=save(UNTIDY), head="version: 1\nsource: rows.csv\nrows: {id: id}\n")
    assert_accepted(project, run)
    assert (project.root / "rows.csv").read_bytes() == save(EDITED)


def test_a_planned_contract_becomes_active(project):
    assert_accepted(project, make(project, "# planned for June\nstage: planned  # for now\n" + GROUPED + HOLDOUT))
    assert "# planned for June\nstage: active  # for now\n" in (project.root / "split-contract.yaml").read_text()


def test_an_infeasible_contract_is_refused_with_the_explanation(project):
    terms = "partitions: {train: {}, test: {groups: 1, rows: 4}}\nsplitter: {name: constrained}\n"
    run = make(project, terms, source=TWENTY_ROWS, head=TWENTY_TERMS)
    assert run.exit_code == 1
    assert "one entity gives 1 or 16 rows, never 4" in run.stdout
    assert sorted(read_all_files(project)) == ["rows.csv", "split-contract.yaml"]


@pytest.mark.parametrize(
    ("terms", "files", "words"),
    [
        ("", {}, "names no splitter"),
        ("splitter: {name: KFold, test_size: 3}", {}, "KFold takes no test_size"),
        ("splitter: {name: KFold, n_splits: 500}", {}, "scikit-learn says"),
        ("splitter: {name: KFold, split: 5}", {}, "it has no split 5"),
        ("splitter: {name: TimeSeriesSplit}", {}, "unused: allowed"),
        ("splitter: {name: cutoff, at: 2030-01-01}", {}, "no row is on the later side"),
        ("splitter: {name: KFold}\nmembership: {column: part}", {}, "stores one split"),
        ("splitter: {name: ShuffleSplit}\nmembership: {fold: fold}", {}, "needs a k-fold splitter"),
        ("splitter: {name: ShuffleSplit}\npartitions: {train: {}, val: {}, test: {}}", {}, "add a second stage"),
        ("splitter: {name: ShuffleSplit}\nmembership: {column: label}", {}, "also reads"),
        ("splitter: {name: ShuffleSplit}\nmembership: {files: {train: rows.csv, test: b.txt}}", {}, "something else"),
        ("splitter: {name: ShuffleSplit}\nmembership: {files: {train: a.txt, test: a.txt}}", {}, "cannot store"),
        ("splitter: {name: ShuffleSplit}\nmembership: {files: {train: a.xlsx, test: b.txt}}", {}, "cannot write"),
        (
            "splitter: {name: ShuffleSplit}\nmembership: {files: {train: a.txt, test: b.csv}}",
            {"b.csv": "id,score\ns001,0.9\n"},
            "also contains score",
        ),
        (
            "splitter: {name: ShuffleSplit}\nmembership: {lists: s.json}",
            {"s.json": {"train": [], "test": [], "notes": "Mine."}},
            "also contains notes",
        ),
        (
            GROUPED
            + "splitter: {name: ShuffleSplit}\nmembership: {files: {train: a.txt, test: b.txt}, holds: patient}",
            {"a.txt": "1\n2\n"},
            "cannot store",
        ),
    ],
)
def test_a_refusal_changes_nothing(project, terms, files, words):
    project.write({"rows.csv": SOURCE, "split-contract.yaml": HEAD + terms + "\n", **files})
    before = read_all_files(project)
    run = project.run("make", "--reason", "Try.")
    assert (run.exit_code, read_all_files(project)) == (2, before)
    assert words in run.stderr


def test_deleted_files_are_drawn_again_only_if_they_come_out_the_same(project):
    terms = GROUPED + "membership: {files: {train: a.txt, test: b.txt}}\n"
    make(project, terms + HOLDOUT)
    before = read_all_files(project)
    for splitter, code in ((HOLDOUT.replace("3", "4"), 2), (HOLDOUT, 0)):
        for name in ("a.txt", "b.txt"):
            (project.root / name).unlink(missing_ok=True)
        assert make(project, terms + splitter).exit_code == code
        assert (project.root / "a.txt").exists() == (code == 0)
    assert read_all_files(project) == before
