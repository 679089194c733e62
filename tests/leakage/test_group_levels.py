"""Levels that are list-valued, undecided, or must be known from train."""

import json
import random

import pytest

from tests.support import get_finding, get_sizes, list_errors, read_violations

RATINGS = [["i1", "train"], ["i2", "train"], ["i1", "test"], ["i3", "test"], ["i3", "test"], ["i4", "validation"]]


@pytest.mark.parametrize("seed", range(6))
def test_list_valued_groups_agree_with_sets(table, project, seed):
    rng = random.Random(seed)
    rows = [[rng.sample(range(90), rng.randint(1, 3)), name] for name in ("train", "validation", "test") * 9]
    members = {name: {f"a{n}" for authors, part in rows if part == name for n in authors} for _, name in rows}
    crossing = {
        author for name in members for other in members if name < other for author in members[name] & members[other]
    }
    encode = json.dumps if seed % 2 else str
    audit = table(
        "authors", [[encode([f"a{n}" for n in authors]), name] for authors, name in rows], "groups: {author: authors}"
    )
    assert get_sizes(audit) == {name: (9, len(authors)) for name, authors in members.items()}
    assert get_finding(audit, "group-overlap")["count"] == len(crossing)
    expected = {
        (f"r{index}", f"a{n}") for index, (authors, _) in enumerate(rows) for n in authors if f"a{n}" in crossing
    }
    assert {(row["id"], row["group"]) for row in read_violations(project)} == expected


def write_papers(project, terms):
    """Shared authors link the twelve papers into three sets of four."""
    papers = [
        {"id": f"p{index:02}", "authors": [f"a{index + index // 4}", f"a{index + index // 4 + 1}"]}
        for index in range(12)
    ]
    contract = "version: 1\nsource: papers.json\nrows: {id: id}\ngroups: {author: authors}\nstage: planned\n"
    return project.write({"papers.json": papers, "split-contract.yaml": contract + terms})


def test_make_keeps_linked_groups_together(project):
    write_papers(project, "partitions: {train: {}, test: {rows: 4}}\nsplitter: {name: constrained}")
    assert project.run("make").exit_code == 0
    audit = project.audit()
    assert (list_errors(audit), get_sizes(audit)) == ([], {"train": (8, 10), "test": (4, 5)})


@pytest.mark.parametrize(
    ("terms", "status", "reason"),
    [
        ("partitions: {train: {}, test: {rows: 3}}", "infeasible", "at least 4 rows, never 3"),
        ("partitions: {train: {}, test: {groups: 5}}", "unknown", "only sizes in rows can be decided"),
        ("partitions: {train: {}, test: {rows: 3}, extra: {may_overlap: [test]}}", "unknown", "may_overlap"),
    ],
)
def test_feasibility_respects_lists_or_says_why_it_cannot_decide(project, terms, status, reason):
    feasibility = write_papers(project, terms).audit()["feasibility"]
    assert (feasibility["status"], reason in feasibility["reason"]) == (status, True)


def test_held_out_groups_that_train_lacks_are_counted_once(table, project):
    audit = table("item", RATINGS, "groups: {item: {column: item, isolate: [], known: required}}")
    assert list_errors(audit) == [("unseen-groups", 2, ["i3", "i4"])]
    assert [row["id"] for row in read_violations(project)] == ["r3", "r4", "r5"]


@pytest.mark.parametrize(
    ("isolate", "expected"),
    [("undecided", [("undecided-overlap", 1, ["i1"])]), ("all", [("group-overlap", 1, ["i1"])]), ("[]", [])],
)
def test_an_undecided_overlap_blocks_until_either_answer_is_given(table, isolate, expected):
    assert list_errors(table("item", RATINGS, f"groups: {{item: {{column: item, isolate: {isolate}}}}}")) == expected


def test_partitions_that_may_overlap_keep_every_other_boundary(table):
    rows = [["a", "train"], ["a", "pretrain"], ["b", "pretrain"], ["b", "test"], ["c", "test"]]
    terms = "groups: {site: site}\npartitions: {train: {}, test: {}, pretrain: {role: train, may_overlap: [train]}}"
    audit = table("site", rows, terms)
    assert list_errors(audit) == [("group-overlap", 1, ["b"])]
    assert get_finding(audit, "group-overlap")["message"] == "1 / 3 sites (33.3%) is in both pretrain and test"
