version: 1
membership: {files: {train: train.csv, test: test.csv}}
partitions: {train: {}, test: {max_uses: 1}}
