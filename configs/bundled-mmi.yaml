# The bundled model's third stage, which teaches it MMI: see asr/bundled/README.md.
train:
  - data/corpus/train-librispeech.jsonl
  - data/corpus/train-librispeech.jsonl
  - data/corpus/train-commonvoice-v1.jsonl
  - data/corpus/train-commonvoice.jsonl
  - data/corpus/train-model-labelled.jsonl
  - data/corpus/train-arctic.jsonl
  - data/corpus/train-kathleen.jsonl
  - data/corpus/train-speechocean762.jsonl
  - data/corpus/train-words.jsonl
val: [data/corpus/val-clean.jsonl, data/corpus/val-other.jsonl, data/corpus/val-everyday.jsonl]
retain: 0.0
mmi: 0.8
lm: none
max_steps: 2500
validate_steps: 1250
model:
  dropout: 0.0
data:
  batch_seconds: 120
augment:
  stretch: 0.1
  warp: 0.1
  band_masks: 1
  time_masks: 0.25
  noise: 0.4
  noise_folder: data/corpus/backgrounds
  rooms: 0.35
  rooms_folder: data/corpus/rooms
  pauses: 0.05
  wordless: 0.05
  telephone: 0.15
optim:
  lr: 0.0004
  weight_decay: 0.01
  warmup_steps: 20
  decay: 0.9
  accumulate: 2  # two cores give the same faster with --devices 2 --threads 1 --optim.accumulate 1
