"""Print the test ids of rows.csv for which datasketch finds a train text with a Jaccard similarity of 0.8."""

import csv
import json
from pathlib import Path

from datasketch import MinHash, MinHashLSH

THRESHOLD = 0.8


def list_shingles(text):
    return {text[start : start + 5] for start in range(len(text) - 4)}


def is_similar(first_text, second_text):
    first, second = list_shingles(first_text.casefold()), list_shingles(second_text.casefold())
    return len(first & second) >= THRESHOLD * len(first | second)


with Path("rows.csv").open(newline="") as file:
    rows = list(csv.DictReader(file))
index = MinHashLSH(THRESHOLD)
queries = []
for number, signature in enumerate(MinHash.generator(list_shingles(row["text"].casefold().encode()) for row in rows)):
    if rows[number]["part"] == "train":
        index.insert(number, signature)
    else:
        queries.append((rows[number], signature))
matches = [
    row["id"]
    for row, signature in queries
    if any(is_similar(row["text"], rows[number]["text"]) for number in index.query(signature))
]
print(json.dumps(matches))
