# The bundled model's first stage. Its card, asr/bundled/README.md, says what each of these corpora holds.
train:
  - data/corpus/train-librispeech.jsonl
  - data/corpus/train-commonvoice-v1.jsonl
  - data/corpus/train-commonvoice.jsonl
  - data/corpus/train-arctic.jsonl
val: [data/corpus/val-clean.jsonl]
max_steps: 8000
validate_steps: 1000
# In a dozen epochs this network still underfits, so it gets no dropout and little augmentation.
model:
  dropout: 0.0
data:
  batch_seconds: 80
augment:
  stretch: 0.06
  warp: 0.06
  band_masks: 1
  time_masks: 0.25
  noise: 0.1
  noise_folder: data/corpus/noise
  rooms: 0.06
  rooms_folder: data/corpus/rooms
  pauses: 0.05
optim:
  lr: 0.003
  decay: 0.66
