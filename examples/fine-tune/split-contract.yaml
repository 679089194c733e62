version: 1
name: fine-tune
claim: No benchmark question is in the fine-tuning data.
membership:
  files:
    train: {path: chats.jsonl, rename: {messages: text}}
    test: {path: benchmark.jsonl, rename: {question: text}}
contamination: {columns: [text]}
