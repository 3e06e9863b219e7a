#!/usr/bin/env bash
# Checks and times Fovea on a host that has PyTorch, transformers and PEFT, and no Go, network or model weights.
# It runs from the top of the bundle that bundle.sh builds, goes on after a failed stage, and ends within 8 minutes.
#
#   run.sh [STAGE...]  only these of: doctor tests ranks one-question switch-set decode budgets cofft trial
#
#   OUT      the folder for log.txt and results.json (default ./results)
#   SIZE     small runs on the CPU with a small model, as a host without a GPU does
#   PYTHON   the interpreter that has PyTorch (default python3)
#   LIMIT_S  the seconds that all stages together may take (default 465); their own limits scale with it
set -uo pipefail

out=$(realpath -m "${OUT:-results}")
python=${PYTHON:-python3}
usual_limit=465
cores=$(nproc)
limit=${LIMIT_S:-$usual_limit}
compared=(one-question switch-set decode budgets cofft trial)
known=(doctor tests ranks "${compared[@]}")
wanted=("${@:-${known[@]}}")

fail() {
  echo "run.sh: $*" >&2
  exit 2
}

for name in "${wanted[@]}"; do
  [[ " ${known[*]} " == *" $name "* ]] || fail "unknown stage $name: use ${known[*]}"
done
cd "$(dirname "$0")" && [ -x bin/fovea ] || fail "there is no bin/fovea beside this script: run the bundle's copy"
[ "${SIZE:-}" != small ] || export CUDA_VISIBLE_DEVICES=

# The first line is the folders of libtorch and of NVIDIA's wheels, and the second the GPU's memory in GB, or 0.
found=$(timeout 90 "$python" -c '
import pathlib, torch
root = pathlib.Path(torch.__file__).parent
libtorch = (root / "lib/libtorch_cpu.so").resolve().parent  # a link, under conda
print(":".join(map(str, [libtorch, *sorted(root.parent.glob("nvidia/*/lib"))])))
print(torch.cuda.get_device_properties(0).total_memory // 10**9 if torch.cuda.is_available() else 0)
') || fail "$python cannot use PyTorch: set PYTHON"
{ read -r libraries && read -r gpu_gb; } <<<"$found"
export LD_LIBRARY_PATH=$libraries${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH} PYTHONUNBUFFERED=1 HF_HUB_OFFLINE=1

# The model takes 14 GB, which memory takes in faster than a disk.
shared_gb=$(df --output=avail --block-size=1G /dev/shm | tail -1)
work=$(mktemp -d -t fovea-gpu-XXXXXX)
large=$(mktemp -d -p "$( ((shared_gb >= 30)) && echo /dev/shm || echo "$work")" fovea-gpu-XXXXXX)
trap 'kill $(cat "$work"/*.pid 2>/dev/null) 2>/dev/null; wait; rm -rf "$work" "$large"' EXIT
export XDG_CACHE_HOME=$work/cache
mkdir -p "$out" && : >"$out/log.txt" || fail "cannot write to $out"

if ((gpu_gb > 0)); then
  device=cuda dtype=bfloat16 shape=7b shrink=1 rank=128 budgets=(24 40)
  sizes=(--batch-size 16 --steps 6 6 --cofft-limits 3 20 1 --peer-micro-batch $((gpu_gb > 70 ? 8 : 2)))
  sizes+=(--peer-workers $((shared_gb > 2 ? 4 : 0))) # workers pass batches through /dev/shm
else
  export OMP_NUM_THREADS=1 # more would only wait for each other on so small a model
  device=cpu dtype=float32 shape=small shrink=16 rank=8 budgets=(2 4)
  sizes=(--batch-size 4 --steps 2 3 --cofft-limits 2 4 1 --peer-micro-batch 2 --peer-workers 0)
fi
adapter=$large/adapters/model-rank-$rank # where the benchmark looks for it
# At this rate the two sides' losses stay close, though the weights are random.
bench=("$python" -m scripts.bench --model "$large/model" --work "$large" --results "$work/figures.jsonl"
  --device "$device" --dtype "$dtype" --rank "$rank" --lr 2e-5 --rounds 1 --trainer peft "${sizes[@]}")

wants() { [[ " ${wanted[*]} " == *" $1 "* ]]; }

# stage NAME SECONDS COMMAND... runs a command within its own limit and the time that is left, and records the outcome.
stage() {
  local name=$1 seconds=$(($2 * limit / usual_limit)) started=$SECONDS outcome=skipped
  shift 2
  ((seconds < limit - SECONDS)) || seconds=$((limit - SECONDS))
  echo "There was no time left." >"$work/$name.log"
  if ((seconds > 0)); then
    timeout --kill-after 3 "$seconds" "$@" >"$work/$name.log" 2>&1 &
    echo $! >"$work/$name.pid"
    wait $!
    case $? in
    0) outcome=passed ;;
    124 | 137) outcome="timed out" ;;
    *) outcome=failed ;;
    esac
    rm "$work/$name.pid"
  fi
  printf '%s\t%s\t%s\n' "$name" "$outcome" $((SECONDS - started)) >>"$work/stages.tsv"
  echo "$name ended after $((SECONDS - started)) s."
  printf '==== %s: %s\n%s\n\n' "$name" "$outcome" "$(cat "$work/$name.log")" >>"$out/log.txt"
}

# beside starts a stage in the background, once there is a core for it.
beside() {
  while (($(jobs -rp | wc -l) >= cores)); do wait -n; done
  stage "$@" &
}

# test_package NAME FLAG... runs a test binary in its package's folder.
test_package() {
  local name=$1 folder=${1//-//}
  shift
  mkdir -p "$folder" && cd "$folder" && "$tests/$name.test" "$@"
}
export -f test_package
export tests=$PWD/tests

echo "Running on $device with the $shape model. The log is $out/log.txt."
if wants doctor; then
  stage doctor 40 bash -c 'bin/fovea doctor --json >"$1"; bin/fovea doctor' - "$work/doctor.json"
  cat "$work/doctor.log"
fi

# Nothing is timed yet, so these run side by side.
for name in "${compared[@]}"; do
  if wants "$name"; then
    beside model 120 "$python" -m scripts.bench.checkpoints llava "$large/model" --shrink "$shrink" --device "$device" \
      --rank "$rank" --adapter "$adapter"
    break
  fi
done
if wants tests; then
  for binary in "$tests"/*.test; do
    name=$(basename "$binary" .test)
    # What is left out starts dozens of processes, and compares with no reference.
    case $name-$device in
    cmd-fovea-cuda) chosen=(-test.run ModelScripts) ;;
    cmd-fovea-cpu) chosen=(-test.run ModelScripts/cofft) ;;
    *) chosen=(-test.skip AtFault) ;;
    esac
    OMP_NUM_THREADS=1 beside "test-$name" 120 bash -c 'test_package "$@"' - "$name" -test.v "${chosen[@]}"
  done
fi
if wants ranks; then
  export NCCL_DEBUG=${NCCL_DEBUG:-WARN} # which also logs NCCL's version when it starts
  beside group 60 bash -c 'test_package "$@"' - internal-tensor -test.v -test.run Group
  beside one-rank 90 "$python" -m scripts.gpu.one_rank "$work/one-rank"
fi
wait

[ -d "$adapter" ] || bench=(bash -c 'echo "The model was not made."; false' -)
for name in "${compared[@]}"; do
  if ! wants "$name"; then
    continue
  elif [ "$name" = budgets ]; then
    stage budgets 80 "${bench[@]}" --jobs budgets --budgets "${budgets[@]}"
  elif [ "$name" = trial ]; then # the same job again, on the CUDA paths that are off by default
    FOVEA_CUDA_TRIAL=1 stage trial 100 "${bench[@]}" --results "$work/trial.jsonl" --jobs switch-set
  else
    stage "$name" 100 "${bench[@]}" --jobs "$name"
  fi
done

"$python" -m scripts.gpu.summary "$work" "$out/results.json"
