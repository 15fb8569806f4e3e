format: 1
train:
- examples
val:
- examples
init: /tmp/stored/base
language: en
lm: bundled
max_steps: 6
max_minutes: null
validate_steps: 200
checkpoint_steps: null
precision: 32-true
seed: 0
devices: null
data_dir: null
loggers: []
model:
  front_end: log-mel
  mels: 16
  width: 16
  conv_blocks: 1
  kernel: 9
  cell: lstm
  bidirectional: true
  layers: 1
  hidden: 8
  dropout: 0.1
data:
  batch_seconds: 7.0
  max_clip_seconds: 40.0
  workers: null
augment:
  stretch: 0.1
  warp: 0.08
  band_masks: 2
  time_masks: 0.4
  noise: 0.15
  noise_folder: null
  rooms: 0.1
  rooms_folder: null
  pauses: 0.08
  wordless: 0.02
  telephone: 0.0
optim:
  lr: 0.001
  weight_decay: 0.05
  warmup_steps: 30
  decay: 0.6
  clip: 1.0
  accumulate: 1
