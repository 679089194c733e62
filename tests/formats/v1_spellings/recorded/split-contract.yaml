version: 1
source: rows.csv
rows: {id: id, label: y}
groups: {g: g}
membership: {column: split, unused: allowed}
