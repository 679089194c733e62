"""`check` on one split in every form and format, and on splits of awkward shapes, as CPU ratios to plain CSV.

Run: python -m benchmarks.shapes [--rows N] [NAME ...]
"""

import argparse
import json
import shutil
import sys
import tempfile
from pathlib import Path

from benchmarks.timing import GATE, call_in_child, compare_commands

PARTS = ("train", "test")
TERMS = "version: 1\nrows: {id: id}\ngroups: {patient: patient}\n"
LISTS = "membership: {{files: {{train: train.{0}, test: test.{0}}}}}"
COLUMN = "membership: {column: part}"


class Writer:
    """Writes the files of one case from the relation `t` (n, id, patient, part, fold)."""

    def __init__(self, directory, rows):
        import duckdb

        self.directory, self.rows, self.db = directory, rows, duckdb.connect()
        self.db.execute("set enable_progress_bar = false")
        self.create_rows()

    def create_rows(self, id="'scan_' || n", patient=None, part="if(hash(patient) % 5 = 0, 'test', 'train')"):
        patient = patient or f"'p' || hash(n) % {self.rows // 20}"
        self.db.execute(f"""create or replace table t as
            select n, {id} as id, {patient} as patient, {part} as part, hash(patient) % 10 as fold
            from range({self.rows}) as numbers (n)""")
        return self

    def copy(self, name, select="id, patient", where="true", options=""):
        self.db.execute(f"copy (select {select} from t where {where}) to '{self.directory / name}' {options}")
        return self

    def fetch_lists(self, value="id", where="part = '{}'"):
        query = f"select list({value}) from t where {where}"
        return {part: self.db.execute(query.format(part)).fetchone()[0] for part in PARTS}

    def write_text(self, name, content):
        (self.directory / name).write_text(content)
        return self

    def copy_partitions(self, suffix, select="id", options=""):
        for part in PARTS:
            self.copy(f"{part}.{suffix}", select, f"part = '{part}'", options)
        return self

    def write_contract(self, membership, source="rows.csv", terms=TERMS):
        if source == "rows.csv" and not (self.directory / source).exists():
            self.copy(source)
        self.write_text("split-contract.yaml", f"{terms}{f'source: {source}' if source else ''}\n{membership}\n")

    def write_separate_membership(self, suffix="csv", options="", source=None):
        """The reference: a source, and a table of ids and partitions."""
        self.copy(f"rows.{suffix}", source or "id, patient", options=options)
        self.copy(f"parts.{suffix}", "id, part", options=options)
        self.write_contract(f"membership: {{table: parts.{suffix}, column: part}}", f"rows.{suffix}")


def write_numpy_files(writer, archive):
    import numpy as np

    lists = writer.fetch_lists("n")
    np.savez(writer.directory / "lists.npz", **lists)
    for part, positions in lists.items():
        np.save(writer.directory / f"{part}.npy", positions)
    form = "lists: lists.npz" if archive else "files: {train: train.npy, test: test.npy}"
    writer.write_contract(f"membership: {{{form}, holds: positions}}")


def write_wide(writer):
    train, test = (f"(select id as {part} from t where part = '{part}')" for part in PARTS)
    writer.db.execute(f"copy (from {train} positional join {test}) to '{writer.directory}/lists.csv'")
    writer.write_contract("membership: {lists: lists.csv}")


def write_shards(writer):
    for shard in range(20):
        writer.copy(f"rows-{shard}.parquet", "id, patient, part", f"n * 20 // {writer.rows} = {shard}")
    writer.write_contract(COLUMN, "rows-*.parquet")


def write_workbook(writer):
    import openpyxl

    book = openpyxl.Workbook(write_only=True)
    sheet = book.create_sheet()
    for row in [("id", "patient", "part"), *writer.db.execute("select id, patient, part from t").fetchall()]:
        sheet.append(row)
    book.save(writer.directory / "rows.xlsx")
    writer.write_contract(COLUMN, "rows.xlsx")


def write_folders(writer):
    for part, names in writer.fetch_lists("patient || '_' || id").items():
        (writer.directory / part).mkdir()
        for name in names:
            (writer.directory / part / name).touch()
    terms = "version: 1\ngroups: {patient: {pattern: '/(p\\d+)_'}}\n"
    writer.write_contract("membership: {folders: {train: train/*, test: test/*}}", None, terms)


def write_ten_lists(writer):
    folds = [writer.fetch_lists(where=f"(fold = {fold}) = ('{{}}' = 'test')") for fold in range(10)]
    writer.write_text("lists.json", json.dumps(folds)).write_contract("membership: {lists: lists.json, scheme: kfold}")


def write_untidy(writer):
    writer.write_separate_membership()
    writer.write_text(
        "rows.csv", "Export\n\n" + (writer.directory / "rows.csv").read_text().replace(",", ";") + ";\n;\n"
    )


def write_partitions(writer, suffix, select, *, is_text=False, terms="version: 1\n"):
    """Write a table for each partition or, with `is_text`, the concatenated values of `select`."""
    for part in PARTS:
        if is_text:
            values = writer.db.execute(f"select {select} from t where part = '{part}'").fetchall()
            writer.write_text(f"{part}.{suffix}", "".join(value for (value,) in values))
        else:
            writer.copy(f"{part}.{suffix}", select, f"part = '{part}'")
    writer.write_contract(LISTS.format(suffix), None, terms)


def write_arrow(writer):
    import pyarrow as pa

    for part in PARTS:
        table = writer.db.sql(f"select id, patient from t where part = '{part}'").to_arrow_table()
        with pa.ipc.new_stream(str(writer.directory / f"{part}.arrow"), table.schema) as stream:
            stream.write_table(table, max_chunksize=1000)
    writer.write_contract(LISTS.format("arrow"), None)


def write_coco(writer):
    for part in PARTS:
        writer.db.execute(f"""copy (
            select list({{id: n, file_name: id || '.jpg', width: 640, height: 480}}) as images,
                   list({{id: n, image_id: n, category_id: n % 2}}) as annotations,
                   [{{id: 0, name: 'c0'}}, {{id: 1, name: 'c1'}}] as categories
            from t where part = '{part}') to '{writer.directory / part}.json'""")
    writer.write_contract(LISTS.format("json"), None, IMAGE_TERMS)


def write_csv_shards(writer):
    writer.db.execute(
        f"copy (select id, patient, part, n % 1000 as k from t) to '{writer.directory}/rows' (partition_by (k))"
    )
    writer.write_contract(COLUMN, "rows/*/*.csv")


def format_yaml(lists):
    return "".join(f"{part}:\n" + "".join(f"- {id}\n" for id in ids) for part, ids in lists.items())


FLAGS = "id, part = 'train' as train, part = 'test' as test"
IMAGE_TERMS = "version: 1\nrows: {id: file_name, label: categories}\n"
CONTENT_TERMS = "version: 1\nduplicates: {{columns: [{}]}}\n"
SEQUENCE = "translate(sha256(id) || md5(id), '0123456789', 'GHIKLMNPQR')"
WORDS = "list_transform(range(8), lambda k: 'writer' || hash(n, k) % 50000)"
# The same split as CSV, for the cases whose rows differ from those of "csv".
BASELINES = {"fasta": "sequences", "conll": "sentences", "coco": "images", "arrow": "tables"}
CASES = {
    "csv": Writer.write_separate_membership,
    "column": lambda writer: writer.copy("rows.csv", "id, patient, part").write_contract(COLUMN),
    "id lists": lambda writer: writer.copy_partitions("txt", options="(header false)").write_contract(
        LISTS.format("txt")
    ),
    "tables": lambda writer: writer.copy_partitions("csv", "id, patient").write_contract(LISTS.format("csv"), None),
    "headerless": lambda writer: writer.copy_partitions(
        "txt", "id, patient", "(header false, delimiter ' ')"
    ).write_contract(
        "membership: {files: {train: train.txt, test: test.txt}, delimiter: ' ', columns: [id, patient]}", None
    ),
    "json lists": lambda writer: writer.write_text("l.json", json.dumps(writer.fetch_lists())).write_contract(
        "membership: {lists: l.json}"
    ),
    "yaml lists": lambda writer: writer.write_text("l.yaml", format_yaml(writer.fetch_lists())).write_contract(
        "membership: {lists: l.yaml}"
    ),
    "artifact": lambda writer: writer.write_text(
        "split-artifact.json", json.dumps({"version": 1, "membership": writer.fetch_lists()})
    ).write_contract(""),
    "groups": lambda writer: writer.write_text(
        "l.json", json.dumps(writer.fetch_lists("distinct patient"))
    ).write_contract("membership: {lists: l.json, holds: patient}"),
    "npy": lambda writer: write_numpy_files(writer, archive=False),
    "npz": lambda writer: write_numpy_files(writer, archive=True),
    "wide csv": write_wide,
    "true/false csv": lambda writer: writer.copy("l.csv", FLAGS).write_contract("membership: {lists: l.csv}"),
    "parquet": lambda writer: writer.write_separate_membership("parquet"),
    "shards": write_shards,
    "gzip": lambda writer: writer.write_separate_membership("csv.gz"),
    "crlf": lambda writer: writer.write_separate_membership(options="(new_line '\\r\\n')"),
    "untidy csv": write_untidy,
    "jsonl": lambda writer: writer.write_separate_membership("jsonl", "(format json)"),
    "json records": lambda writer: writer.write_separate_membership("json", "(array true)"),
    "xlsx": write_workbook,
    "1000 shards": write_csv_shards,
    "arrow": write_arrow,
    "sequences": lambda writer: write_partitions(
        writer, "csv", f"id, patient, {SEQUENCE} as sequence", terms=CONTENT_TERMS.format("sequence")
    ),
    "fasta": lambda writer: write_partitions(
        writer, "fasta", f"'>' || id || ' ' || patient || chr(10) || {SEQUENCE} || chr(10)", is_text=True
    ),
    "sentences": lambda writer: write_partitions(
        writer,
        "csv",
        f"array_to_string({WORDS}, ' ') as text, 'O O O O O O O O' as tags",
        terms=CONTENT_TERMS.format("text"),
    ),
    "conll": lambda writer: write_partitions(
        writer, "conll", f"array_to_string({WORDS}, ' O' || chr(10)) || ' O' || repeat(chr(10), 2)", is_text=True
    ),
    "images": lambda writer: write_partitions(
        writer,
        "csv",
        "n, id || '.jpg' as file_name, 640 as width, 480 as height, 'c' || n % 2 as categories",
        terms=IMAGE_TERMS,
    ),
    "coco": write_coco,
    "folders": write_folders,
    "10 folds": lambda writer: writer.copy("rows.csv", "id, patient, fold").write_contract("membership: {fold: fold}"),
    "100 folds": lambda writer: writer.copy("rows.csv", "id, patient, hash(patient) % 100 as k").write_contract(
        "membership: {fold: k}"
    ),
    "10 lists": write_ten_lists,
    "long ids": lambda writer: writer.create_rows(id="repeat('a/long/folder/', 10) || n").write_separate_membership(),
    "one huge group": lambda writer: writer.create_rows(
        patient="'p' || if(n % 2 = 0, 0, n % 5000)"
    ).write_separate_membership(),
    "groups of one": lambda writer: writer.create_rows(patient="'p' || n").write_separate_membership(),
    "all groups leak": lambda writer: writer.create_rows(
        part="if(n % 5 = 0, 'test', 'train')"
    ).write_separate_membership(),
    "500 columns": lambda writer: writer.write_separate_membership(
        source="id, patient, " + ", ".join(f"n % 10 as c{k}" for k in range(498))
    ),
    "no id matches": lambda writer: (
        writer.copy("rows.csv", "id || '.jpg' as id, patient")
        .copy_partitions("csv")
        .write_contract(LISTS.format("csv"))
    ),
}


def write_case(name, directory, rows):
    directory.mkdir(parents=True)
    CASES[name](Writer(directory, rows))


def write_many_contracts(directory):
    for number in range(100):
        shutil.copytree(Path(__file__).parents[1] / "examples/twenty-rows", directory / str(number), dirs_exist_ok=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", default=[*CASES, "small"])
    parser.add_argument("--rows", type=int, default=1_000_000)
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--keep", type=Path, help="keep the generated files in this directory for the next run")
    options = parser.parse_args()
    check = [GATE, "check", "--format", "json"]
    print(f"{'case':18}{'seconds':>8}{'CPU':>8}{'peak GB':>9}{'x csv':>8}")
    with tempfile.TemporaryDirectory() as scratch:
        root = options.keep or Path(scratch)
        for name in options.names:
            baseline = BASELINES.get(name, "csv")
            if name == "small":
                write_many_contracts(root / "many")
                jobs = {"twenty rows": (check, root / "many/0"), "100 contracts": (check, root / "many")}
            else:
                jobs = {each: (check, root / f"{each.replace('/', '-')}-{options.rows}") for each in (baseline, name)}
                for each, (_, directory) in jobs.items():
                    if not directory.exists():
                        call_in_child(write_case, each, directory, options.rows)
            runs = compare_commands(jobs, options.repeats)
            for each in runs if name == "small" else [name]:
                run = runs[each]
                if run.status != (each in ("all groups leak", "no id matches")):
                    sys.exit(f"{each} gave another verdict: {run.output[:500]}")
                ratio = f"{run.cpu_seconds / runs[baseline].cpu_seconds:8.2f}" if baseline in runs else ""
                print(f"{each:18}{run.seconds:8.2f}{run.cpu_seconds:8.2f}{run.gigabytes:9.2f}{ratio}", flush=True)
