# FAST's first stage: the projector and the resampler learn from LLaVA's 558K captions, with the decoder frozen.
#   fovea train align --config recipes/align.yaml --data data/captions --nproc 8
role: align
model: llava-hf/llava-1.5-7b-hf
out: runs/align
epochs: 1
batch_size: 256
resampler: true
lr: 1.0e-3
projector_lr: 1.0e-3
warmup: 0.03
schedule: cosine
weight_decay: 0
clip_norm: 1
max_length: 2048
dtype: bfloat16
