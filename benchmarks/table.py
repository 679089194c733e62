"""The benchmark split: twelve columns, Zipf-sized groups, 70/10/20 by rows, and three planted faults."""

FEATURES = [f"f{index}" for index in range(8)]
# One test row has a train row's patient, one a train row's features, and one a date before train ends.
ANSWER = {"group-overlap": 1, "duplicates": 1, "time-order": 1}
NARROW_ANSWER = {"group-overlap": 1}

CONTRACT = """\
version: 1
source: source.{suffix}
groups: {{patient: patient_id}}
membership: {{table: membership.{suffix}, column: partition}}
partitions:
  train: {{}}
  validation: {{}}
  test: {{rows: {{min: 15%, max: 25%}}}}
"""
NARROW_TERMS = "rows: {id: row_id}\n"
WIDE_TERMS = f"""\
rows: {{id: row_id, label: label, time: timestamp}}
time: {{ordered: true}}
duplicates: {{columns: [{", ".join(FEATURES)}]}}
"""


def write_table(directory, rows, suffix, narrow=False):
    """A narrow table has only the id and the patient."""
    import duckdb
    import numpy as np

    rng = np.random.default_rng(rows)
    ends = np.minimum(rng.zipf(1.8, rows), rows // 100).cumsum()
    patient = np.searchsorted(ends, rng.permutation(rows), side="right").astype(np.int32)
    part = np.searchsorted([0.7 * rows, 0.8 * rows], ends[: patient.max() + 1]).astype(np.int8)[patient]
    original, (leaked, copied, backdated) = np.argmax(part == 0), np.flatnonzero(part == 2)[:3]
    patient[leaked] = patient[original]

    def build_uniform_sql(salt, row="n"):
        return f"(hash({row} * 16 + {salt}) / 2.0 ** 64)"

    day = f"if(n = {backdated}, 300, [0, 730, 880][part + 1] + {build_uniform_sql(8)} * [700, 120, 200][part + 1])"
    content_row = f"if(n = {copied}, {original}, n)"
    wide = [
        f"timestamp '2020-01-01' + to_seconds(cast(86400 * {day} as bigint)) as timestamp",
        f"({build_uniform_sql(9)} > 0.85)::bigint + ({build_uniform_sql(9)} > 0.98)::bigint as label",
        *(
            f"round(6 * {build_uniform_sql(index, content_row)} - 3, 6) as {name}"
            for index, name in enumerate(FEATURES)
        ),
    ]
    row_id = "printf('r%09d', n) as row_id"
    source = ", ".join([row_id, "printf('p%08d', patient) as patient_id", *([] if narrow else wide)])
    membership = f"{row_id}, ['train', 'validation', 'test'][part + 1] as partition"

    directory.mkdir(parents=True, exist_ok=True)
    db = duckdb.connect()
    db.register("drawn", {"n": np.arange(rows), "patient": patient, "part": part})
    db.execute("set enable_progress_bar = false")
    db.execute(f"copy (select {source} from drawn) to '{directory}/source.{suffix}'")
    db.execute(f"copy (select {membership} from drawn order by hash(n)) to '{directory}/membership.{suffix}'")
    terms = NARROW_TERMS if narrow else WIDE_TERMS
    (directory / "split-contract.yaml").write_text(CONTRACT.format(suffix=suffix) + terms)
