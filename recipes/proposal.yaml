# FAST's proposal adapter.
#   fovea train proposal --config recipes/proposal.yaml --data data/proposal --nproc 8
role: proposal
model: llava-hf/llava-1.5-7b-hf
out: runs/proposal
epochs: 1
batch_size: 128
rank: 128
alpha: 256
dropout: 0.05
lr: 2.0e-4
projector_lr: 2.0e-5
warmup: 0.03
schedule: cosine
weight_decay: 0
clip_norm: 1
max_length: 2048
dtype: bfloat16
