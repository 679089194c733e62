import pytest

from tests.support import IDS, TWENTY_TERMS, list_errors

OPEN, CLOSE = "<!-- split-gate-card -->", "<!-- /split-gate-card -->"
HELD_OUT = "| test | 1 / 5 (20%) | **16 / 20 (80%)** |"


def read_readme(project, name="README.md"):
    return (project.root / name).read_bytes()


def test_the_printed_card_passes_until_the_split_changes(project):
    run = project.write_twenty_row_split().run("card")
    assert run.exit_code == 0
    assert HELD_OUT in run.stdout
    project.write({"README.md": run.stdout})
    assert list_errors(project.audit()) == []
    assert project.run("record").exit_code == 0
    assert list_errors(project.audit()) == []

    (project.root / "split-artifact.json").unlink()
    project.write_twenty_row_split(test=IDS[:1])
    assert [rule for rule, *_ in list_errors(project.audit())] == ["report-false"]
    assert project.run("check", "--fix").exit_code == 0
    assert read_readme(project).decode() == project.run("card").stdout


def test_the_card_is_the_same_from_any_folder_and_line_ends(project):
    card = project.write_twenty_row_split().run("card").stdout
    project.write({f"deep/{file.name}": file.read_bytes().replace(b"\n", b"\r\n") for file in project.root.glob("*.*")})
    assert project.run("card", "deep").stdout == card


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("end", ["\n", "\r\n"])
def test_adding_a_card_keeps_every_other_byte(project, encoding, end):
    before = f"# Café{end}{end}No final line end"
    project.write_twenty_row_split().write({"README.md": before.encode(encoding)})
    assert project.run("card", "--into", "README.md").stdout == "Wrote the card in README.md.\n"
    assert read_readme(project) == (before + f"\n\n{project.run('card').stdout}".replace("\n", end)).encode(encoding)
    assert project.run("card", "--into", "README.md").stdout == "The card in README.md is up to date.\n"


def test_a_card_goes_where_its_marker_is(project):
    project.write_twenty_row_split().write({"README.md": f"Before.\n\n{OPEN}\n\nAfter.\n"})
    project.run("card", "--into", "README.md")
    assert read_readme(project).decode() == f"Before.\n\n{project.run('card').stdout}\nAfter.\n"


def test_contracts_that_share_a_report_keep_their_own_cards(project):
    swapped = TWENTY_TERMS + "membership: {files: {train: test.txt, test: train.txt}}\n"
    project.write_twenty_row_split().write({"swapped.split-contract.yaml": swapped})
    for contract in ("split-contract.yaml", "swapped.split-contract.yaml") * 2:
        assert project.run("card", contract, "--into", "README.md").exit_code == 0
    text = read_readme(project).decode()
    assert text.count(CLOSE) == 2
    assert text.count(HELD_OUT) == 1
    assert text.count("<!-- split-gate-card swapped -->") == 1
    assert project.result()["verdict"] == "ACCEPT"


def test_a_report_that_check_does_not_read_is_pointed_out(project):
    assert "List it under `reports`" in project.write_twenty_row_split().run("card", "--into", "docs/data.md").stdout
    assert HELD_OUT in read_readme(project, "docs/data.md").decode()


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("paper.tex", b"Text.\n", "a card is Markdown"),
        ("README.md", b"```\nnever closed\n", "ends inside a code block"),
        ("README.md", b"caf\xe9\n", "not UTF-8"),
    ],
)
def test_a_file_that_cannot_take_a_card_is_left_alone(project, name, content, cause):
    run = project.write_twenty_row_split().write({name: content}).run("card", "--into", name)
    assert run.exit_code == 2
    assert read_readme(project, name) == content
    assert cause in run.stderr


def test_no_card_without_an_audit(project):
    (project.write_twenty_row_split().root / "rows.csv").unlink()
    run = project.run("card")
    assert run.exit_code == 2
    assert run.stdout == ""
    assert "rows.csv: no such file" in run.stderr


def test_a_held_split_says_so_on_its_card(project):
    run = project.write_twenty_row_split(test=IDS[16:]).run("card")
    assert "**Checks failed:** group-overlap" in run.stdout
    assert "this split is held" in run.stderr
