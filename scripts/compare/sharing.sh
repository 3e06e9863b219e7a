#!/usr/bin/env bash
# Prints the validation loss of a switch adapter with rows on one image kept together, as is the default so that they
# share its tokens, and with a plain shuffle. Both see the same rows, for each of SEEDS. Run again, it resumes.
#
#   scripts/compare/sharing.sh MODEL DATA OUT [flags of fovea train]
set -euo pipefail
model=$1 data=$2 out=$3
shift 3

mkdir -p "$out"
echo '{}' >"$out/shared.yaml"
echo 'group_size: 1' >"$out/plain.yaml"
for seed in ${SEEDS:-1 2 3}; do
  for order in shared plain; do
    run=$out/$order-$seed
    "${FOVEA:-bin/fovea}" train switch --model "$model" --data "$data" --config "$out/$order.yaml" --seed "$seed" --out "$run" "$@" >&2
    echo "seed $seed, $order: $(tail -n 1 "$run/validation.jsonl" | grep -o '"loss":[^,]*')"
  done
done
