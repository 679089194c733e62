"""COCO annotations. An image is a row with its own members and `categories`, the names in its annotations."""

import re
from collections.abc import Collection
from pathlib import Path

import duckdb

from gate.engine.database import Database
from gate.engine.templates import Fragment
from gate.errors import InputError
from gate.formats.files import File, matches_pattern, quote_record
from gate.formats.format import Detection, Format, Sample
from gate.formats.json_records import MAX_DOCUMENT_BYTES, build_member_sql, locate_syntax_error
from gate.formats.scan import MAX_COLUMNS, TOO_MANY_COLUMNS, Column, Scan
from gate.formats.values import build_strip_point_zero_sql

# An object that does not end on its first line with another after it, as in JSON Lines.
SINGLE_OBJECT = re.compile(rb"\s*\{(?!.*\}[ \t]*\r?\n\s*\{)")
IMAGES_MEMBER = rb'"images"\s*:\s*\[\s*\{'
OTHER_MEMBER = rb'"(?:annotations|categories)"\s*:\s*\['
MEMBER_TYPES = t"""{{
    images: 'JSON[]',
    annotations: 'STRUCT(image_id VARCHAR, category_id VARCHAR, segments_info STRUCT(category_id VARCHAR)[])[]',
    categories: 'STRUCT(id VARCHAR, name VARCHAR)[]'}}"""


class CocoFormat(Format):
    name = "coco"

    def detect(self, file: File, sample: Sample) -> Detection | None:
        if not sample.lines or not SINGLE_OBJECT.match(sample.data.removeprefix(b"\xef\xbb\xbf")):
            return None
        has_images = re.search(IMAGES_MEMBER + rb'[^{}]*"(file_name|coco_url)"', sample.data)
        has_annotations = re.search(rb'"annotations"\s*:\s*\[\s*\{', sample.data) and b'"image_id"' in sample.data
        return Detection(self) if has_images or has_annotations else None

    def scan(self, db: Database, file: File, path: Path, expected_names: Collection[str]) -> Scan:
        document = _load_document(db, file, path)
        if not db.fetch_scalar(t"select count(*) = 1 and count(images) = 1 from {document}"):
            raise file.create_error("a COCO file must be one object with the array `images`")
        return _scan_images(db, file, document)


def scan_if_coco(db: Database, file: File, path: Path) -> Scan | None:
    """Scan a JSON file whose top-level object has `images` with ids, and `annotations` or `categories`."""
    if not matches_pattern(path, IMAGES_MEMBER) or not matches_pattern(path, OTHER_MEMBER):
        return None
    try:
        document = _load_document(db, file, path)
    except InputError:  # the JSON reader reads it as another layout, or reports the error
        return None
    is_coco = t"json_exists(images[1], '/id') and (annotations is not null or categories is not null)"
    if not db.fetch_scalar(t"select count(*) = 1 and bool_and({is_coco}) from {document}"):
        return None
    return _scan_images(db, file, document)


def _load_document(db: Database, file: File, path: Path) -> Fragment:
    size = path.stat().st_size
    if size > MAX_DOCUMENT_BYTES:
        raise file.create_error(f"the file is larger than the limit of {MAX_DOCUMENT_BYTES >> 20:,} MiB")
    table = db.engine.create_name("coco")
    try:
        db.execute(t"""
            create table {table:identifier} as
            from read_json({path}, format = 'unstructured', records = true, columns = {MEMBER_TYPES},
                compression = 'uncompressed', hive_partitioning = false, maximum_object_size = {size + 1024})""")
    except duckdb.InvalidInputException:
        cause = "`images`, `annotations` and `categories` must be arrays of objects"
        raise locate_syntax_error(file.display_path, path, "array") or file.create_error(cause) from None
    return t"{table:identifier}"


def _build_id_sql(value: Fragment) -> Fragment:
    return t"({build_strip_point_zero_sql(value)})"


def _scan_images(db: Database, file: File, document: Fragment) -> Scan:
    images = t"{db.engine.create_name('images'):identifier}"
    row_count = db.fetch_scalar(t"""
        create table {images} as
        select json, {_build_id_sql(t"id")} as image_id
        from (select json, json ->> '/id' as id from (select unnest(images) as json from {document}))""")
    if image := db.fetch_all(t"select cast(json as varchar) from {images} where image_id is null limit 1"):
        raise file.create_error(f"an entry of `images` has no `id`: {quote_record(image[0][0] or 'null')}")
    labels = _load_labels(db, file, document, images)
    db.execute(t"drop table {document}")

    key_lists = db.fetch_all(t"select json_keys(json) as keys from {images} group by keys order by min(rowid)")
    keys = dict.fromkeys(["id", *(key for (names,) in key_lists for key in names if key not in ("", "categories"))])
    if len(keys) > MAX_COLUMNS:
        raise file.create_error(TOO_MANY_COLUMNS)
    if any(len(set(names)) < len(names) for (names,) in key_lists):
        raise file.create_error("an entry of `images` gives a key twice")
    columns = [Column(key, t"image_id" if key == "id" else build_member_sql(key)) for key in keys]
    columns.append(Column("categories", t"coalesce(list_sort(list_distinct(names)), [])", "VARCHAR[]"))
    rows = t"{db.engine.create_name('coco_rows'):identifier}"
    db.execute(t"""
        create table {rows} as select json, image_id, names
        from {images} left join (select image_id, list(name) as names from {labels} group by image_id) using (image_id)
        order by {images}.rowid;
        drop table {images}; drop table {labels}""")
    return Scan(file.display_path, rows, tuple(columns), numbered=(t"rowid", row_count))


def _load_labels(db: Database, file: File, document: Fragment, images: Fragment) -> Fragment:
    """Create a table of each annotation's `image_id` and category `name`, and validate both references."""
    categories = t"""(select distinct {_build_id_sql(t"id")} as category_id, coalesce(name, id) as name
                      from (select unnest(categories, recursive := true) from {document}))"""
    if repeated := db.fetch_all(t"select category_id from {categories} group by all having count(*) > 1 limit 1"):
        raise file.create_error(f"the category id {quote_record(str(repeated[0][0]))} has several names")
    labels = t"{db.engine.create_name('labels'):identifier}"
    db.execute(t"""
        create table {labels} as
        with annotations as (select unnest(annotations, max_depth := 2) from {document}),
        pairs as (
            select image_id, category_id from annotations
            union all select image_id, unnest(segments_info).category_id from annotations)
        from (select {_build_id_sql(t"image_id")} as image_id,
                     {_build_id_sql(t"category_id")} as category_id from pairs)
        left join {categories} using (category_id)""")
    unknown = db.fetch_all(t"select min(category_id) from {labels} where name is null")[0][0]
    if unknown is not None:
        raise file.create_error(
            f"an annotation has the category_id {quote_record(unknown)}, which is not in `categories`"
        )
    orphan_count, image_id = db.fetch_one(
        t"select count(*), min(image_id) from {labels} anti join {images} using (image_id)"
    )
    if orphan_count:  # splitting scripts often filter `images` alone
        file.report_skipped("annotation without an image", f"image_id {image_id}", count=orphan_count)
    return labels
