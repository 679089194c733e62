"""Times on a cluster. A row is compared with the boundary rows: the first and the last of each partition."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from gate.cluster.errors import create_unsupported_error
from gate.cluster.extras import select_time_extras
from gate.cluster.ledgers import LedgerFactory, build_extended_rows_sql
from gate.cluster.worker import Shard, scan_parquet_bytes, write_parquet
from gate.contract.model import Contract
from gate.contract.rule_settings import Steps
from gate.engine.database import Engine
from gate.engine.shared_tables import preset_value
from gate.engine.templates import Fragment, join_sql
from gate.fields.attributes import get_time_fields
from gate.fields.times import UNREADABLE, build_nanoseconds_sql
from gate.measure.periods import count_gap_rows, get_timeline, measure_periods
from gate.measure.rows import get_absent_masks
from gate.measure.time_values import get_time_texts
from gate.membership.ledger import Ledger
from gate.model.measurements import Period

BY_TIME, UNASSIGNED, BOUNDARIES = "time", "unassigned", "boundaries"  # the channels
MAX_STEP_COUNT = 1_000_000  # the driver passes the distinct times to each shard


@dataclass(frozen=True)
class Timeline:
    periods: Mapping[int, Period] = field(default_factory=dict)
    boundary_rows: bytes = b""  # Parquet, as is `step_times`
    step_times: bytes = b""


def has_time_rules(contract: Contract) -> bool:
    time = contract.time
    has_delay = time.label_delay is not None or time.label_known
    return bool(contract.rows.time and (time.ordered or has_delay or time.features_known))


def get_gap_channel(contract: Contract) -> str:
    """A gap is where most unassigned rows are, so one shard gets all those of an entity."""
    return BY_TIME if contract.time.per else UNASSIGNED


def send_times(ledger: Ledger, shard: Shard) -> None:
    """`ledger` is a shard by id."""
    db, contract = ledger.db, ledger.contract
    columns = ["position", "id", "mask", *get_time_fields(contract), *(["label"] if contract.rows.label else [])]
    extras = list(select_time_extras(contract, ledger.source.columns))
    db.execute(t"create table timed_rows as {build_extended_rows_sql(columns, extras)}")
    shard.send_table(db, BOUNDARIES, "timed_rows", _build_boundary_rows_sql(contract, t"timed_rows"), None)
    counts_steps = isinstance(contract.time.gap, Steps) or isinstance(contract.time.label_delay, Steps)
    shard.send_table(db, BOUNDARIES, "step_times", t"select distinct time from rows where {counts_steps}", None)
    if has_time_rules(contract):
        key = t"coalesce(entity, cast(position as varchar))" if contract.time.per else t"position"
        shard.send_table(db, BY_TIME, "timed_rows", t"from timed_rows", key)
    if contract.time.gap and not contract.time.per:
        unassigned_rows = t"from timed_rows semi join {get_absent_masks(ledger)} using (mask)"
        shard.send_table(db, UNASSIGNED, "timed_rows", unassigned_rows, None)


def measure_timeline(factory: LedgerFactory, shard: Shard) -> Timeline:
    """`shard` has the boundary rows of all shards."""
    step_times = t"select distinct time from {shard.read_table('step_times')}"
    if shard.db.fetch_scalar(t"select count(*) from ({step_times})") > MAX_STEP_COUNT:
        feature = f"`steps` among over {MAX_STEP_COUNT:,} distinct times"
        raise create_unsupported_error(factory.contract, feature, "time", remedy="use a duration")
    with _open_ledger(factory, shard.db.engine, shard.read_table("timed_rows")) as ledger:
        boundary_rows = write_parquet(ledger.db, _build_boundary_rows_sql(factory.contract, t"ledger"))
        return Timeline(
            measure_periods(ledger), boundary_rows.read_bytes(), write_parquet(ledger.db, step_times).read_bytes()
        )


def open_time_ledger(factory: LedgerFactory, timeline: Timeline, shard: Shard) -> Ledger:
    """The ledger also has other shards' boundary rows, and `own_rows` does not. With `time.per`, it needs none."""
    engine, own_rows = shard.db.engine, shard.read_table("timed_rows")
    rows = own_rows
    if not factory.contract.time.per:
        boundary_rows = scan_parquet_bytes(engine, timeline.boundary_rows)
        rows = t"""(select * from {own_rows} union all
                    select * from {boundary_rows} where position not in (select position from {own_rows}))"""
    ledger = _open_ledger(factory, engine, rows)
    ledger.db.execute(t"""create view own_rows as from {own_rows};
                          create view rows as from {scan_parquet_bytes(engine, timeline.step_times)}""")
    return ledger


def count_shard_gap_rows(factory: LedgerFactory, timeline: Timeline, shard: Shard) -> dict[int, int]:
    with open_time_ledger(factory, timeline, shard) as ledger:
        return count_gap_rows(ledger)


def _open_ledger(factory: LedgerFactory, engine: Engine, rows: Fragment) -> Ledger:
    ledger = factory.open_ledger(engine, rows)
    for name in get_time_fields(factory.contract):
        texts = t"(select position, {name + '_text':identifier} as text from ledger)"
        preset_value(ledger, get_time_texts, name, value=texts)
    if factory.contract.time.per:
        preset_value(ledger, get_timeline, value=t"ledger")
    return ledger


def _build_boundary_rows_sql(contract: Contract, rows: Fragment) -> Fragment:
    """The first row with an unreadable time is among them, so that measuring them raises the error for it."""
    earliest = t"""select mask, min(time) as time, arg_min(position, (time, position)) as position
                   from {rows} where time is not null group by mask"""
    latest = t"""
        select mask, max((time, nanoseconds, position)) as sort_key
        from (select mask, time, position, {build_nanoseconds_sql(t"time_text", t"time")} as nanoseconds
              from {rows} semi join (select mask, max(time) as time from {rows} where isfinite(time) group by mask)
              using (mask, time)) group by mask"""
    queries = [
        t"select arg_min(position, (time, position)) from ({earliest}) join masks using (mask) group by slot",
        t"select max(sort_key)[3] from ({latest}) join masks using (mask) group by slot",
        *(
            t"select min(position) from {rows} where {name:identifier} >= {UNREADABLE}"
            for name in get_time_fields(contract)
        ),
    ]
    return t"from {rows} where position in ({join_sql(queries, t' union all ')})"
