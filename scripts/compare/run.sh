#!/usr/bin/env bash
# Trains FAST and its control on one small base, and compares them on unseen scenes. Given a COCO
# folder with annotations/, train2017/ and val2017/, it then does the same there. Run again, it resumes.
#
#   make compare [COCO=folder]
set -euo pipefail

# compare NAME ANNOTATIONS IMAGES
compare() {
  bin/fovea train fast --config "scripts/compare/$1.yaml"
  bin/fovea dataset build direct --source "coco=$2" --images "$3" --encoder-size 224 --val-share 1 --out "out/$1/questions"
  go run ./scripts/compare -data "out/$1/questions" -fast "out/$1/fast/adapters" -control "out/$1/fast/direct" -answers "out/$1/answers.jsonl"
}

if [ ! -d out/scenes/base ]; then
  bin/fovea dataset scenes --count 2500 --scale 1.75 --seed 1 --out out/scenes/train
  bin/fovea dataset scenes --count 250 --scale 1.75 --seed 2 --out out/scenes/test
  words=out/scenes/words # a few scenes, for the tokenizer
  bin/fovea dataset scenes --count 170 --seed 1 --out $words/scenes
  for role in switch proposal seg; do
    bin/fovea dataset build $role --source coco=$words/scenes/instances.json --images $words/scenes/images --out $words/$role
  done
  "$(scripts/tools.sh python)/python" -m scripts.compare.small_llama out/scenes/llama $words/{switch,proposal,seg}
  bin/fovea model assemble --vision facebook/dinov2-small --text out/scenes/llama --image-size 168 --out out/scenes/base
fi
compare scenes out/scenes/test/instances.json out/scenes/test/images

if [ -n "${1:-}" ]; then
  mkdir -p out/coco
  ln -sfn "$(realpath "$1")" out/coco/source
  compare coco out/coco/source/annotations/instances_val2017.json out/coco/source/val2017
fi
