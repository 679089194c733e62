version: 1
membership: {files: {train: train.txt, test: test.txt}}
partitions: {train: {}, test: {max_uses: 1}}
