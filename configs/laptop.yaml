# The default: Mini LibriSpeech (a 460 MB download), for half an hour on whatever is there.
train: [train-clean-5]
val: [dev-clean-2]
max_minutes: 30
validate_steps: 1000
mmi: 0.8
mmi_after: 0.7
data:
  batch_seconds: 60
optim:
  decay: 0.5
