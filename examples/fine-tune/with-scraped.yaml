# A leaking variant. `check` does not discover a contract with this name, so pass it explicitly.
version: 1
membership:
  files:
    train: {path: [chats.jsonl, scraped.jsonl], rename: {messages: text}}
    test: {path: benchmark.jsonl, rename: {question: text}}
contamination: {columns: [text]}
reports: []
