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
  dropout: 0.2
augment:
  copies: 2
  noise: 0.7
  rooms: 0.6
  pauses: 0.15
  wordless: 0.05
  telephone: 0.15
optim:
  decay: 0.6
