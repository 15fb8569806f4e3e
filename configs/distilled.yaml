# The bundled model's last stage: 3.7M parameters, taught by the accurate model. See its card.
# data/README.md says how its corpora are made, and docs/measurements.md what each part is worth.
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
  - data/corpus/train-unlabelled.jsonl
  - data/corpus/train-broadcasts.jsonl
val: [data/corpus/val-clean.jsonl, data/corpus/val-other.jsonl, data/corpus/val-everyday.jsonl]
init: bundled
retain: 0.0
teacher: accurate
mmi: 0.8
lm: none  # or the bundled one would be mixed with the transcripts, which hold dev text
max_minutes: 1800
validate_steps: 500
model:
  conv_blocks: 12
  layers: 4
  dropout: 0.0
data:
  batch_seconds: 200
augment:
  stretch: 0.1
  warp: 0.1
  band_masks: 1
  time_masks: 0.25
  noise: 0.45
  noise_folder: data/corpus/backgrounds
  rooms: 0.4
  rooms_folder: data/corpus/rooms
  pauses: 0.05
  wordless: 0.04
  telephone: 0.15
optim:
  lr: 0.001
  weight_decay: 0.1
  warmup_steps: 100
  decay: 0.6
  accumulate: 2  # two cores give the same faster with --devices 2 --threads 1 --optim.accumulate 1
