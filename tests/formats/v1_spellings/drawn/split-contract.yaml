version: 1
source: rows.csv
rows: {id: id, label: y, time: t}
groups: {g: g}
splitter: {name: GroupShuffleSplit, test_size: 2, random_state: 1}
