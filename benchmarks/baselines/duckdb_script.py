"""The benchmark's checks, written for this one table: each file is scanned once and joined once."""

import json
import sys

import duckdb

suffix = sys.argv[1]
features = ", ".join(f"f{index}" for index in range(8))
db = duckdb.connect(config={"preserve_insertion_order": False})


def fetch_one(query):
    return db.execute(query).fetchone()


db.execute("set enable_progress_bar = false; create type part as enum ('train', 'validation', 'test')")
(entries,) = fetch_one(f"create table membership as select row_id, partition::part as part from 'membership.{suffix}'")
(rows,) = fetch_one(f"""create table ledger as select source.*, part, hash({features}) as content
                  from 'source.{suffix}' source left join membership using (row_id)""")
ids, assigned = fetch_one("select count(distinct row_id), count(part) from ledger")
faults = {}
if not rows == ids == assigned == entries:
    (faults["repeated-rows"],) = fetch_one("select count(*) - count(distinct row_id) from membership")
    (faults["unknown-rows"],) = fetch_one("select count(*) from membership anti join ledger using (row_id)")
    faults["missing-rows"] = rows - assigned

db.execute("""create table cells as select part, patient_id, label, count(*) as rows,
              min(timestamp) as first, max(timestamp) as last from ledger group by all""")
sizes = db.execute("select part, sum(rows), count(distinct patient_id) from cells group by part").fetchall()
classes = db.execute("select part, label, sum(rows), count(*) from cells group by all").fetchall()
(faults["group-overlap"],) = fetch_one(
    "select count(*) from (select 1 from cells group by patient_id having min(part) < max(part))"
)
(faults["time-order"],) = fetch_one("""
    select count(*) from ledger
    where part = 'validation' and timestamp <= (select max(last) from cells where part = 'train')
       or part = 'test' and timestamp <= (select max(last) from cells where part <> 'test')""")
(faults["duplicates"],) = fetch_one(f"""
    select count(*) from (
        select 1 from ledger where content in (select content from ledger group by content having min(part) < max(part))
        group by {features} having min(part) < max(part))""")
test_rows = next(count for part, count, _ in sizes if part == "test")
faults["row-size"] = 0 if 0.15 * rows <= test_rows <= 0.25 * rows else test_rows
faults["class-coverage"] = 3 * len({label for _, label, _, _ in classes}) - len(classes)
print(json.dumps({"faults": faults, "sizes": {part: counts for part, *counts in sizes}}))
