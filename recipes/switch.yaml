# FAST's switch adapter, on its switch data mixed with LLaVA-1.5's 665K instructions. Add --init-adapter runs/align for a resampler.
#   fovea train switch --config recipes/switch.yaml --data data/switch --data data/llava-665k --nproc 8
role: switch
model: llava-hf/llava-1.5-7b-hf
out: runs/switch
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
