"""Twelve images of six patients. Patient p3 has images 6 and 7."""

IDS = [f"img{number:02}" for number in range(12)]


def format_rows(numbers, extra=lambda number: ""):
    return "".join(f"{IDS[n]},p{n // 2},{'ab'[n % 2]}{extra(n)}\n" for n in numbers)


def format_table(numbers):
    return "image_id,patient_id,label\n" + format_rows(numbers)


def format_table_with_column(name, value):
    return f"image_id,patient_id,label,{name}\n" + format_rows(range(12), lambda number: f",{value(number)}")


def read_tree(root):
    return {path.relative_to(root).as_posix(): path.is_file() and path.read_bytes() for path in root.rglob("*")}


SOURCE = format_table(range(12))
CLEAN = {"train.csv": format_table(range(8)), "test.csv": format_table(range(8, 12))}
LEAKY = {"train.csv": format_table(range(7)), "test.csv": format_table(range(7, 12))}


def get_row_counts(audit, split=0):
    return {name: partition["rows"] for name, partition in audit["splits"][split]["partitions"].items()}
