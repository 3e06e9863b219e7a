# FAST and its control on drawn scenes, for run.sh.
model: out/scenes/base
out: out/scenes/fast
data:
  sources: [coco=out/scenes/train/instances.json]
  images: out/scenes/train/images
  encoder_size: 224
  region_size: 0.3
  val_share: 0.02
train: {rank: 64, alpha: 64, lr: 1e-3, projector_lr: 4e-4, beta2: 0.99, batch_size: 16, group_size: 4, micro_batch_tokens: 2048}
switch:
  train: {epochs: 6}
proposal:
  data: {box_step: 0.1}
  train: {epochs: 6}
seg:
  train: {epochs: 1, batch_size: 8, lr: 5e-4, projector_lr: 0, init_adapter: out/scenes/fast/adapters/proposal}
direct: {}
