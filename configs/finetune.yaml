# The default with --init: gentler and shorter than a run from random weights.
max_minutes: 10
validate_steps: 200
data:
  batch_seconds: 40
optim:
  lr: 0.001
  warmup_steps: 30
  decay: 0.6
  weight_decay: 0.0
