"""How long reports take to check: `python -m benchmarks.wording [KIND...]`.

Each kind of text is checked at 100 kB and at 1 MB, in process, against a twenty-row split. Times are CPU seconds.
"""

import gc
import random
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

from gate.pipeline.contracts import check_paths

CONTRACT = "version: 1\nsource: rows.csv\nrows: {id: id}\ngroups: {group: group}\nmembership: {column: split}\n"
ROWS = "id,group,split\n" + "".join(f"{n},{min(n, 4)},{'train' if n < 4 else 'test'}\n" for n in range(20))
WORDS = "the model reads each file and writes a short log of what it found before the next step begins".split()  # noqa: SIM905
rng = random.Random(0)


def generate_prose() -> str:
    return " ".join(" ".join(rng.choices(WORDS, k=14)).capitalize() + "." for _ in range(4))


def generate_section() -> str:
    """About a page of a README, with two claims and a table of results."""
    scores = "".join(
        f"| net-{rng.randrange(999)} | 0.{rng.randrange(999)} | 0.{rng.randrange(999)} |\n" for _ in range(4)
    )
    return (
        f"## Run {rng.randrange(10**6)}\n\n{generate_prose()}\n\n"
        f"- **Seed:** {rng.randrange(10**6)}\n- See [the log](log.txt).\n\n"
        f"Accuracy on the 16 test rows is {rng.random():.1%}. "
        f"We train on 4 groups for {rng.randrange(999)} epochs.\n\n"
        f"| Model | Train | Test |\n|---|---|---|\n{scores}\n```python\nfit(rows)\n```\n\n"
        f"{generate_prose()}\n\n{generate_prose()}\n\n"
    )


KINDS: dict[str, tuple[str, Callable[[], str]]] = {
    "readme": ("md", generate_section),
    "prose": ("md", lambda: generate_prose() + "\n\n"),
    "one claim, repeated": ("md", lambda: "One of five groups was held out, containing sixteen of twenty rows.\n\n"),
    "distinct false claims": ("md", lambda: f"The test set has {rng.randrange(10**7):,} rows from one group.\n\n"),
    "distinct sentences": (
        "md",
        lambda: f"{generate_prose()[:40]}, and the test set has {rng.randrange(10**4)} rows.\n\n",
    ),
    "short paragraphs": ("md", lambda: "a\n\n"),
    "one sentence of numbers": ("md", lambda: f"{rng.randrange(99)}% of test "),
    "one table": ("md", lambda: f"| test | {rng.randrange(10**6)} |\n"),
    "one list": ("md", lambda: f"- item {rng.randrange(10**6)}\n"),
    "digits": ("md", lambda: "1,"),
    "brackets": ("md", lambda: "[test *"),
    "tags": ("md", lambda: "<td test "),
    "quotation marks": ("md", lambda: '"test 1 '),
    "latex": ("tex", lambda: f"{generate_prose()} The test set has \\textbf{{16}} rows.\n\n"),
    "rest": ("rst", lambda: f"{generate_prose()} The test set has *16* rows.\n\n"),
    "rest, open emphasis": ("rst", lambda: "*test 1 "),
    "plain": ("txt", lambda: f"{generate_prose()} The test set has 16 rows.\n\n"),
}


def measure_seconds(kind: str, size: int) -> float:
    suffix, piece = KINDS[kind]
    pieces, length = ["| Split | Rows |\n|---|---|\n" if kind == "one table" else ""], 0
    while length < size:
        pieces.append(piece())
        length += len(pieces[-1])
    with tempfile.TemporaryDirectory() as temporary_directory:
        directory = Path(temporary_directory)
        (directory / "split-contract.yaml").write_text(f"{CONTRACT}reports: [report.{suffix}]\n")
        (directory / "rows.csv").write_text(ROWS)
        (directory / f"report.{suffix}").write_text("".join(pieces))
        gc.collect()
        start = time.process_time()
        result = check_paths([directory])
        assert result.verdict != "ERROR", result.audits[0].error
        return time.process_time() - start


if __name__ == "__main__":
    gc.disable()  # as the command does
    print(f"{'text':26}{'100 kB':>8}{'1 MB':>8}{'ratio':>7}")
    for name in sys.argv[1:] or KINDS:
        measure_seconds(name, 1000)  # imports
        small, large = measure_seconds(name, 100_000), measure_seconds(name, 1_000_000)
        print(f"{name:26}{small:8.2f}{large:8.2f}{large / small:7.1f}", flush=True)
