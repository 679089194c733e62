version: 1
membership: {files: {train: train.jsonl, test: test.jsonl}}
partitions: {train: {}, test: {max_uses: 1}}
