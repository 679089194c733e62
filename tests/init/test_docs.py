import doctest
import re
import shlex
from pathlib import Path

import pytest

from tests.init.samples import LEAKY
from tests.support import list_errors

PAGE = (Path(__file__).parents[2] / "docs/init.md").read_text()


@pytest.mark.parametrize("block", re.findall(r"```console\n(.*?)```", PAGE, re.DOTALL), ids=lambda block: block[:60])
def test_transcripts(project, block):
    project.write(LEAKY)
    for command_line, expected in re.findall(r"^\$ (.*)\n((?:(?!\$ ).*\n)*)", block, re.MULTILINE):
        program, *arguments = shlex.split(command_line)
        output = (project.root / arguments[0]).read_text() if program == "cat" else project.run(*arguments).output
        assert doctest.OutputChecker().check_output(expected, output, doctest.ELLIPSIS), output


@pytest.mark.parametrize("example", re.findall(r"\| `(--group .*)` \|\n", PAGE))
def test_fields(init, example):
    row = "id,patient_id,src_file,category,path\np1-{0},p1,1,dog,p1/{0}.wav\n"
    _, _, audit = init({"train.csv": row.format("a"), "test.csv": row.format("b")}, *shlex.split(example))
    assert [error[:2] for error in list_errors(audit)] == [("group-overlap", 1)]
