"""Audit on a cluster: each shard opens a ledger of its own rows, and runs the embedded engine's queries on it.

    describe   for each file: its columns and digest                           inputs.py
    read       for each file or row range: the ledger's columns, sent by id    reading.py
    respell    if a value can have two spellings: one spelling map for all     spellings.py
    match      by id: the ledger and its row counts, sent on by other keys     matching.py
    measure    by group, time or content: counts, which the driver merges      measuring.py
    query      by the same keys: each rule's violations, and their summary     queries.py

The driver gets counts, a few boundary rows and examples. It evaluates the rules, and makes each decision that depends
on all rows; shards get those as presets of `cache_per_database` functions.
"""
