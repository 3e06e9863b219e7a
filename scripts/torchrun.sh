#!/usr/bin/env bash
# Trains with a rank on each GPU, started by torchrun. Run the same command on every machine:
#
#   NODES=2 HEAD=gpu01 scripts/torchrun.sh sft --model M --data DIR --out RUN
#
# RUN must be on a disk that the machines share. On one machine, `fovea train --nproc N` needs no torchrun.
#
#   NODES     the number of machines (default 1)
#   HEAD      one of them, as host or host:port, for the others to meet at
#   NPROC     ranks on each machine (default one for each GPU)
#   RESTARTS  how often to resume from the last checkpoint after a failure (default 3)
#   FOVEA     the program (default bin/fovea)
set -euo pipefail

nodes=${NODES:-1}
((nodes > 1)) || HEAD=localhost:0

# torchrun kills ranks that are still saving 30 seconds after a signal. Releases that read this allow longer.
export TORCH_ELASTIC_SHUTDOWN_TIMEOUT=${TORCH_ELASTIC_SHUTDOWN_TIMEOUT:-300}

exec torchrun --nnodes "$nodes" --nproc-per-node "${NPROC:-gpu}" --max-restarts "${RESTARTS:-3}" \
  --rdzv-backend c10d --rdzv-endpoint "${HEAD:?name one of the machines}" --rdzv-id fovea \
  --no-python "${FOVEA:-$(dirname "$0")/../bin/fovea}" train "$@"
