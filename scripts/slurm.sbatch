#!/usr/bin/env bash
# Trains on two nodes of eight GPUs. Five minutes before the time limit, the run saves and the job queues again,
# until the run is finished. From the checkout, or with FOVEA naming the program:
#
#   sbatch scripts/slurm.sbatch sft --model M --data DIR --out RUN
#
# Options before the script's name override those below.
#SBATCH --job-name=fovea
#SBATCH --nodes=2
#SBATCH --ntasks-per-node=8
#SBATCH --gpus-per-node=8
#SBATCH --cpus-per-task=8
#SBATCH --mem=0
#SBATCH --time=04:00:00
#SBATCH --signal=B:USR1@300
#SBATCH --requeue
#SBATCH --open-mode=append
set -u

# The warning comes to this script as USR1, since scancel's SIGTERM must not queue the job again.
# With --signal, scancel reaches the ranks and not the script.
out_of_time=false
trap 'out_of_time=true; scancel --signal=TERM "$SLURM_JOB_ID"' USR1

# --wait ends a rank that is left hanging after the others.
srun --cpus-per-task="$SLURM_CPUS_PER_TASK" --wait=240 "${FOVEA:-bin/fovea}" train "$@" &
wait $!
status=$?
if $out_of_time; then
  wait $! && exit # the warning cut the first wait short
  scontrol requeue "$SLURM_JOB_ID"
fi
exit $status
