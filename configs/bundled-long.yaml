# The bundled model's second stage, which starts from the first: see asr/bundled/README.md.
train:
  - data/corpus/train-librispeech.jsonl
  - data/corpus/train-librispeech.jsonl
  - data/corpus/train-commonvoice-v1.jsonl
  - data/corpus/train-commonvoice.jsonl
  - data/corpus/train-model-labelled.jsonl
  - data/corpus/train-arctic.jsonl
  - data/corpus/train-kathleen.jsonl
  - data/corpus/train-speechocean762.jsonl
retain: 0.0
val: [data/corpus/val-clean.jsonl]
lm: none
max_minutes: 720
validate_steps: 1000
model:
  dropout: 0.0
data:
  batch_seconds: 120
augment:
  stretch: 0.1
  warp: 0.1
  band_masks: 1
  time_masks: 0.25
  noise: 0.35
  noise_folder: data/corpus/noise
  rooms: 0.3
  rooms_folder: data/corpus/rooms
  pauses: 0.05
  wordless: 0.01
  telephone: 0.12
optim:
  lr: 0.002
  decay: 0.3
