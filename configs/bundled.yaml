# The bundled model. Its card, asr/bundled/README.md, says what each of these corpora holds.
train:
  - data/corpus/train-librispeech.jsonl
  - data/corpus/train-commonvoice-v1.jsonl
  - data/corpus/train-commonvoice.jsonl
  - data/corpus/train-arctic.jsonl
val: [data/corpus/val-clean.jsonl]
max_steps: 100000
validate_steps: 1000
data:
  batch_seconds: 80
augment:
  noise_folder: data/corpus/noise
  rooms_folder: data/corpus/rooms
