# A leaking variant. `check` does not discover a contract with this name, so pass it explicitly.
version: 1
source: scans.csv
rows: {id: scan_id, noun: scan, label: finding}
groups: {patient: patient_id}
membership: {column: random_split}
reports: []
