version: 1
name: clips
source: clips.jsonl
rows: {id: id, noun: clip}
groups:
  speaker: {column: meta.session, lookup: {table: speakers.json}}
  topic: topics
membership: {files: {train: train.txt, test: test.txt}}
separation: {within: meta.session, axes: [{start: offset, length: 5}]}
duplicates: {columns: [text]}
changes: {train: free}
reports: [report.md]
