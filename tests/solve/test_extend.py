"""The splitter `hash`, and `make --extend`."""

import hashlib

import pytest

from tests.support import list_errors

CONTRACT = """
version: 1
source: scans.csv
rows: {id: id}
groups: {patient: patient}
membership: {files: {train: train.txt, validation: validation.txt, test: test.txt}}
partitions: {train: {}, validation: {rows: {min: 1%, max: 29%}}, test: {groups: {min: 5%, max: 45%}}}
changes: {held_out: append}
"""


def write_scans(project, splitter, patient_count, extra_rows=()):
    rows = [
        (f"s{patient}-{scan}", f"p{patient}") for patient in range(patient_count) for scan in range(1 + patient % 3)
    ]
    table = "id,patient\n" + "".join(f"{scan},{patient}\n" for scan, patient in [*extra_rows, *rows])
    project.write({"scans.csv": table, "split-contract.yaml": f"{CONTRACT}splitter: {splitter}\n"})


def read_assignment(project):
    names = ("train", "validation", "test")
    return {scan: name for name in names for scan in (project.root / f"{name}.txt").read_text().split()}


def test_hash_follows_its_documented_definition(project):
    write_scans(project, "{name: hash, salt: v1}", 60)
    assert project.run("make").exit_code == 0
    for scan, name in read_assignment(project).items():
        patient = "p" + scan[1:].partition("-")[0]
        fraction = int(hashlib.sha256(f"v1:{patient}".encode()).hexdigest()[:16], 16) / 2**64
        assert name == ("test" if fraction < 0.25 else "validation" if fraction < 0.4 else "train")


@pytest.mark.parametrize("splitter", ["{name: hash, salt: v1}", "{name: constrained}"])
def test_extending_moves_no_row_and_replays(project, splitter):
    write_scans(project, splitter, 60)
    project.run("make")
    extra_rows = []
    for patient_count in (80, 100):
        before = read_assignment(project)
        test_scan = next(scan for scan, name in before.items() if name == "test" and scan.startswith("s"))
        extra_rows.append((f"late{patient_count}", "p" + test_scan[1:].partition("-")[0]))
        write_scans(project, splitter, patient_count, extra_rows)
        run = project.run("make", "--extend")
        assert run.exit_code == 0, run.output
        after = read_assignment(project)
        assert before.items() < after.items()
        assert after[f"late{patient_count}"] == "test"
        assert {after[scan] for scan in after.keys() - before.keys()} == {"train", "validation", "test"}
        audit = project.audit()
        assert (list_errors(audit), audit["checks"]["replay"]) == ([], "pass")

    moved_scan = next(scan for scan, name in after.items() if name == "train" and scan in ("s81-0", "s84-0", "s87-0"))
    after[moved_scan] = "test"
    project.write(
        {f"{name}.txt": "".join(f"{scan}\n" for scan in after if after[scan] == name) for name in ("train", "test")}
    )
    assert ("replay", 1, [moved_scan]) in list_errors(project.audit())


@pytest.mark.parametrize(
    ("splitter", "expected"),
    [
        ("{name: GroupShuffleSplit}", "--extend needs the splitter hash or constrained"),
        ("{name: hash}", "no split to extend"),
    ],
)
def test_extending_says_why_it_cannot(project, splitter, expected):
    write_scans(project, splitter, 10)
    run = project.run("make", "--extend")
    assert (run.exit_code, expected in run.stderr) == (2, True)
