# FAST and its control on drawn scenes. docs/measurements.md has the commands and the results.
model: HuggingFaceTB/SmolVLM-256M-Instruct
out: out/scenes/fast
data:
  sources: [coco=out/scenes/train/instances.json]
  images: out/scenes/train/images
  val_share: 0.1
train:
  lr: 1e-3
  projector_lr: 1e-4
proposal:
  train: {generated_rows: 80}
seg:
  train: {batch_size: 4, projector_lr: 0}
direct: {}
