"""From a contract's document to its model, collecting the issues that a schema cannot express."""

from dataclasses import replace
from typing import Any

from gate.contract.fields import SOURCE_KEYS, parse_field
from gate.contract.model import (
    FORM_SYNTAX,
    ChangePolicy,
    Contract,
    GroupLevel,
    Membership,
    Owner,
    PartitionSettings,
    RowSettings,
    Splitter,
    Waiver,
    get_default_role,
)
from gate.contract.rule_settings import parse_rule_settings
from gate.contract.section import Section
from gate.contract.tables import READER_OPTIONS, Tables, parse_tables
from gate.contract.values import parse_share, parse_size, parse_texts
from gate.text.phrases import join_words

OWNER_KINDS: tuple[Owner, ...] = ("evaluation", "maintainer", "report")


def build_contract(defaults: Contract, document: Section) -> Contract:
    owners, groups, partitions = map(document.get_section, ("owners", "groups", "partitions"))
    return replace(
        defaults,
        name=document.parse("name", str) or defaults.name,
        claim=document.parse("claim", str.strip),
        stage=document.get_value("stage") or "active",
        owners={kind: logins for kind in OWNER_KINDS if (logins := owners.parse(kind, _parse_logins))},
        source=document.parse("source", parse_tables) or (),
        rows=_parse_rows(document.get_section("rows")),
        levels=tuple(_parse_level(groups, name) for name in groups.members),
        membership=_parse_membership(document.get_section("membership")),
        partitions=tuple(_parse_partition(name, partitions.get_section(name)) for name in partitions.members),
        splitter=document.parse("splitter", _parse_splitter),
        reports=document.parse("reports", parse_texts),
        dependents=document.parse("dependents", parse_texts) or (),
        changes=document.parse("changes", lambda policy: ChangePolicy(**policy)) or ChangePolicy(),
        waivers=document.parse("waivers", lambda waivers: tuple(Waiver(**waiver) for waiver in waivers)) or (),
        **parse_rule_settings(document),
    )


def _parse_logins(value: list[str]) -> tuple[str, ...]:
    return tuple(login.removeprefix("@") for login in parse_texts(value))


def _parse_rows(rows: Section) -> RowSettings:
    return RowSettings(
        nouns=rows.parse("noun", parse_texts) or ("row",),
        id=rows.parse("id", parse_field),
        label=rows.parse("label", parse_field),
        time=rows.parse("time", parse_field),
        parent=rows.parse("parent", parse_field),
        exclude=rows.parse("exclude", parse_tables) or (),
        exclude_reason=rows.get_section("exclude").get_value("reason"),
    )


def _parse_level(groups: Section, name: str) -> GroupLevel:
    level = groups.get_section(name)
    if level.members and not any(key in level for key in (*SOURCE_KEYS, "pattern", "lookup")):
        groups.add_issue(name, "needs a column or a pattern")
    isolate = level.get_value("isolate")
    isolated_partitions = None
    if isolate == "undecided":
        isolated_partitions = parse_texts([])
    elif isinstance(isolate, list):
        isolated_partitions = parse_texts(isolate)
    return GroupLevel(
        name=name,
        field=groups.parse(name, parse_field) or (),
        nouns=level.parse("noun", parse_texts) or (name,),
        isolate=isolated_partitions,
        reason=level.get_value("reason"),
        is_undecided=isolate == "undecided",
        requires_known=level.get_value("known") == "required",
        is_optional=bool(level.get_value("optional")),
    )


def _find_form(membership: Section) -> str:
    """Return the form of `membership`, and add an issue for each key that it does not accept."""
    forms = [form for form in FORM_SYNTAX if form in membership]
    accepted_keys = {key for form in forms for key in FORM_SYNTAX[form].extra_keys}
    forms = [form for form in forms if form not in accepted_keys]
    if len(forms) > 1:
        membership.add_issue(forms[1], f"membership takes one form, not {join_words(forms)}")
    for name in membership.members:
        accepting_forms = sorted(form for form, syntax in FORM_SYNTAX.items() if name in syntax.extra_keys)
        if accepting_forms and name not in (*accepted_keys, *forms):
            membership.add_issue(name, f"has no effect without {join_words(accepting_forms, 'or')}")
    return forms[0] if forms else "artifact"


def _parse_membership(membership: Section) -> Membership:
    form = _find_form(membership)
    value_type = FORM_SYNTAX[form].value_type if form in FORM_SYNTAX else None
    options = {name: option for name in READER_OPTIONS if (option := membership.get_value(name)) is not None}
    if options and value_type not in ("table", "tables by partition") and "table" not in membership:
        cause = "has no effect, as membership names no file to read; put it under source"
        membership.add_issue(next(iter(options)), cause)
    if form == "fold" and membership.get_value("scheme") == "repeated":
        membership.add_issue("scheme", "a fold column is always kfold")

    def parse_member_tables(section: Section, name: str) -> Tables:
        return section.parse(name, lambda value: parse_tables(value, options)) or ()

    files = membership.get_section(form if value_type in ("tables by partition", "paths by partition") else "files")
    return Membership(
        form=form,
        column=membership.parse(form, str) if value_type == "column" else None,
        table=parse_member_tables(membership, form if value_type == "table" else "table"),
        files={name: parse_member_tables(files, name) for name in files.members},
        test=membership.parse("test", str),
        holds=membership.parse("holds", str) or "ids",
        scheme="kfold" if form == "fold" else membership.get_value("scheme") or "repeated",
        unused_allowed=membership.get_value("unused") == "allowed",
        repeats_allowed=membership.get_value("repeats") == "allowed",
    )


def _parse_partition(name: str, partition: Section) -> PartitionSettings:
    return PartitionSettings(
        name=name,
        role=partition.get_value("role") or get_default_role(name),
        rows=partition.parse("rows", parse_size),
        groups=partition.parse("groups", parse_size),
        max_group_share=partition.parse("max_group_share", parse_share),
        max_uses=partition.get_value("max_uses"),
        may_overlap=partition.parse("may_overlap", parse_texts) or (),
    )


def _parse_splitter(value: dict[str, Any]) -> Splitter:
    return Splitter(value["name"], {name: item for name, item in value.items() if name != "name"})
