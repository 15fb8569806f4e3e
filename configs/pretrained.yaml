# The default with a pretrained --model.front-end. Its encoder does the hearing, so the network is
# small, and most clips of each augmented copy are changed, since the clean copy is heard as well.
train: [train-clean-5]
val: [dev-clean-2]
max_minutes: 30
model:
  front_end: whisper-base
  width: 256
  conv_blocks: 1
  layers: 2
  hidden: 192
  dropout: 0.3
augment:
  copies: 4
  warp: 0.2
  time_masks: 0.8
  noise: 0.5
  rooms: 0.6
  pauses: 0.15
  wordless: 0.05
  telephone: 0.15
optim:
  decay: 0.6
