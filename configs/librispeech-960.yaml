# Official data alone, so that results compare with published ones. About 35 epochs: use a GPU.
# The bundled language model is not official. To use LibriSpeech's: --lm 3-gram.pruned.1e-7.arpa.gz
train: [train-clean-100, train-clean-360, train-other-500]
val: [dev-clean, dev-other]
lm: none
max_steps: 150000
validate_steps: 4000
model:
  mels: 80
  width: 384
  conv_blocks: 4
  layers: 6
  hidden: 384
data:
  batch_seconds: 800
augment:
  time_masks: 0.8
optim:
  lr: 0.0015
  warmup_steps: 1000
