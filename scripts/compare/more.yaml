# The switch and the control go on for two epochs of new scenes, for run.sh.
model: out/scenes/base
epochs: 2
lr: 1e-3
projector_lr: 4e-4
beta2: 0.99
batch_size: 16
group_size: 4
micro_batch_tokens: 2048
split_images: false
