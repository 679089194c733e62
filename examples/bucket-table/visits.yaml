# This contract needs a store, so it has a name that `check` does not discover. Name yours split-contract.yaml.
version: 1
source: {store: lake, path: visits/*.csv}
rows: {id: visit_id, noun: visit}
groups: {customer: customer_id}
membership: {column: split}
partitions:
  train: {}
  test: {groups: 25%}
