# FAST's seg adapter, by LISA's recipe. Its data mixes semantic, referring and reasoning sources 9:3:1, as docs/data.md shows.
#   fovea train seg --config recipes/seg.yaml --data data/seg --nproc 8
role: seg
model: llava-hf/llava-1.5-7b-hf
sam: facebook/sam-vit-huge
out: runs/seg
steps: 10000
batch_size: 128
rank: 128
alpha: 256
dropout: 0.05
lr: 3.0e-4
projector_lr: 0
warmup: 0.01
schedule: linear
beta2: 0.95
weight_decay: 0
clip_norm: 1
max_length: 2048
dtype: bfloat16
