# The same on real photos, going on from the adapters of scenes.yaml. run.sh links the COCO folder.
model: out/scenes/base
out: out/coco/fast
data:
  sources: [coco=out/coco/source/annotations/instances_train2017.json]
  images: out/coco/source/train2017
  encoder_size: 224
  region_size: 0.3
  val_share: 0
train: {lr: 1e-3, projector_lr: 4e-4, beta2: 0.99, batch_size: 16, group_size: 4, micro_batch_tokens: 2048, epochs: 2}
switch:
  train: {init_adapter: out/scenes/fast/adapters/switch}
proposal:
  data: {box_step: 0.1}
  train: {init_adapter: out/scenes/fast/adapters/proposal}
seg:
  train: {epochs: 1, batch_size: 8, lr: 5e-4, projector_lr: 0, init_adapter: out/scenes/fast/adapters/seg}
direct:
  train: {init_adapter: out/scenes/fast/direct}
