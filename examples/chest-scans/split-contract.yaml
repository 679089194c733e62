version: 1
name: chest-scans
claim: The model works on patients that it has never seen.
source: scans.csv
rows: {id: scan_id, noun: scan, label: finding}
groups: {patient: patient_id}
membership: {column: split}
partitions:
  train: {}
  test: {groups: 25%}
classes: {min_groups: 1}
