version: 1
membership: {files: {train: train.parquet, test: test.parquet}}
partitions: {train: {}, test: {max_uses: 1}}
