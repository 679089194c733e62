version: 1
source: rows.csv
rows: {id: id, label: label}
groups: {patient: patient}
membership: {column: split}
partitions: {train: {}, test: {max_uses: 1}}
