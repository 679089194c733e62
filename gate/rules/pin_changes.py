"""How the version of a stored file differs from its pin in the artifact."""

from gate.contract.artifact import Json
from gate.model.measurements import InputFile

# The members of a pin that name a version, the most informative first.
VERSION_LABELS = (
    (("delta", "id"), "Delta table id"),
    (("delta", "version"), "Delta version"),
    (("iceberg", "uuid"), "Iceberg table UUID"),
    (("iceberg", "snapshot"), "Iceberg snapshot"),
    (("iceberg", "metadata"), "Iceberg metadata file"),
    (("commit",), "commit"),
    (("md5",), "MD5"),
    (("etag",), "ETag"),
    (("version",), "version id"),
    (("size",), "size"),
)


def describe_pin_change(recorded: Json, current: InputFile) -> str | None:
    """Return a predicate for the file's name, or None if the artifact's entry `recorded` pins the `current` version."""
    for keys, label in VERSION_LABELS:
        old, new = _get_member(recorded.get("pin"), keys), _get_member(current.pin, keys)
        if old is not None and new is not None and old != new:
            change = f"has changed in its store: {label} {old} is now {new}"
            if recorded.get("rows", current.rows) != current.rows:
                change += f"; it had {recorded['rows']:,} rows and has {current.rows:,}"
            return change
    return None


def _get_member(pin: Json | None, keys: tuple[str, ...]) -> str | None:
    member = pin or {}
    for key in keys[:-1]:
        member = member.get(key, {})
    if keys[-1] not in member:
        return None
    return str(member[keys[-1]]).strip('"')
