# Official data alone, so that results compare with published ones. About 60 epochs: use a GPU.
# The bundled language model is not official. To use LibriSpeech's: --lm 3-gram.pruned.1e-7.arpa.gz
train: [train-clean-100]
val: [dev-clean]
lm: none
max_steps: 55000
validate_steps: 2000
model:
  width: 256
  conv_blocks: 4
  layers: 4
  hidden: 256
  dropout: 0.15
data:
  batch_seconds: 400
augment:
  time_masks: 1.0
optim:
  lr: 0.002
  warmup_steps: 500
