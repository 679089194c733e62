"""A split of twelve visits whose every value starts with a marker, and writers of it in each table format."""

import csv
import hashlib
import io
import json

import pyarrow as pa
import pyarrow.parquet as pq

from tests.support import list_errors

MARKER = "zq"
TERMS = "rows: {id: visit}\ngroups: {patient: patient}\nmembership: {column: split}\n"
LEAK = [("group-overlap", 1, ["zq-p3"])]


def build_rows(*, is_leaking=False, count=12):
    """Each patient has two visits, and patients 4 and 5 are held out. A leak also holds out one visit of patient 3."""
    first_held_out = 7 if is_leaking else 8
    return [
        {
            "visit": f"zq-v{index:02}",
            "patient": f"zq-p{index // 2}",
            "salary": f"zq-s{index}",
            "split": "test" if first_held_out <= index < 12 else "train",
        }
        for index in range(count)
    ]


def build_contract(source, terms=TERMS):
    return {"split-contract.yaml": f"version: 1\nsource: {source}\n{terms}"}


def encode_csv(rows):
    text = io.StringIO()
    writer = csv.DictWriter(text, rows[0], lineterminator="\n")
    writer.writeheader()
    writer.writerows(rows)
    return text.getvalue()


def encode_parquet(rows):
    buffer = io.BytesIO()
    pq.write_table(pa.Table.from_pylist(rows), buffer)
    return buffer.getvalue()


def create_iceberg_table(directory, location, rows, **properties):
    """Create a table at the URL `location`, with its catalog in `directory`."""
    from pyiceberg.catalog.sql import SqlCatalog

    catalog = SqlCatalog("test", uri=f"sqlite:///{directory}/catalog.db", warehouse=location, **properties)
    catalog.create_namespace_if_not_exists("clinic")
    table = catalog.create_table("clinic.visits", pa.Table.from_pylist(rows).schema, location=location)
    table.append(pa.Table.from_pylist(rows))
    catalog.close()
    return table


def push_to_dvc(server, content, suffix=""):
    """Store `content` as `dvc push` does, and return its hash."""
    md5 = hashlib.md5(content.encode()).hexdigest() + suffix
    server.put(f"dvc/files/md5/{md5[:2]}/{md5[2:]}", content)
    return md5


def push_directory_to_dvc(server, files):
    listing = [{"md5": push_to_dvc(server, content), "relpath": name} for name, content in files.items()]
    return push_to_dvc(server, json.dumps(listing), ".dir")


def build_pointer(md5, path):
    return f"outs:\n- md5: {md5}\n  hash: md5\n  path: {path}\n"


def audit_source(project, source):
    return project.write(build_contract(source)).audit()


def list_source_errors(project, source):
    return list_errors(audit_source(project, source))
