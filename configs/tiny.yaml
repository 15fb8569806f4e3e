# A demonstration that needs no download: a small network memorises the example clips.
train: [examples]
val: [examples]
lm: none
max_steps: 200
validate_steps: 100
model:
  width: 96
  conv_blocks: 1
  layers: 2
  hidden: 64
  dropout: 0.0
data:
  batch_seconds: 16
augment:
  stretch: 0.0
  warp: 0.0
  band_masks: 0
  time_masks: 0.0
  noise: 0.0
  pauses: 0.0
  wordless: 0.0
optim:
  lr: 0.005
  warmup_steps: 20
