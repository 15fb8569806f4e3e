# The accurate model. Its card, asr/accurate/README.md, says what these corpora hold.
train:
  - data/corpus/train-librispeech.jsonl
  - data/corpus/train-commonvoice.jsonl
  - data/corpus/train-commonvoice-v1.jsonl
  - data/corpus/train-model-labelled.jsonl
  - data/corpus/train-speechocean762.jsonl
  - data/corpus/train-arctic.jsonl
  - data/corpus/train-kathleen.jsonl
val: [data/corpus/val-clean.jsonl, data/corpus/val-other.jsonl, data/corpus/val-everyday.jsonl]
max_steps: 3600
validate_steps: 1000
model:
  front_end: whisper-base.en
  width: 256
  conv_blocks: 1
  layers: 2
  hidden: 192
  dropout: 0.1
data:
  batch_seconds: 160
augment:
  copies: 1
  stretch: 0.0
  warp: 0.0
  band_masks: 1
  time_masks: 0.2
  noise: 0.7
  noise_folder: data/corpus/noise-and-music
  rooms: 0.6
  rooms_folder: data/corpus/rooms
  pauses: 0.15
  wordless: 0.05
  telephone: 0.15
optim:
  decay: 0.7
