# The smallest network that still has every kind of layer, with all augmentation on.
train: [examples]
val: [examples]
lm: none
precision: 32-true
max_steps: 14
model: {width: 16, hidden: 8, layers: 1, conv_blocks: 1, mels: 16}
data: {batch_seconds: 7}
