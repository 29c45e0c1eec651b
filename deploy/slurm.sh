#!/usr/bin/env bash
# A search on a Slurm allocation. With treesearch on PATH and the workspace on a shared disk:
#   sbatch deploy/slurm.sh auto --data my-data --name my-search --budget 23h
# Give a --name: a job that is preempted is queued again, and resumes the search of that name.
#SBATCH --job-name=treesearch
#SBATCH --nodes=2
#SBATCH --ntasks-per-node=1
#SBATCH --cpus-per-task=8
#SBATCH --gpus-per-node=1
#SBATCH --mem=64G
#SBATCH --time=24:00:00
#SBATCH --requeue
#SBATCH --open-mode=append
#SBATCH --signal=B:TERM@60
set -euo pipefail

port=$((20000 + SLURM_JOB_ID % 10000))
address="$(hostname):$port"
RAY_AUTH_TOKEN=$(python -c 'import secrets; print(secrets.token_hex(32))')
export RAY_AUTH_TOKEN RAY_USAGE_STATS_ENABLED=0 RAY_USAGE_STATS_REPORT_URL=none

# A Ray head asks the clouds' metadata addresses where it runs, unless its home has this file.
head_home=$(mktemp -d)
echo '{}' >"$head_home/ray_bootstrap_config.yaml"
HOME=$head_home ray start --head --port="$port" --include-dashboard=false --disable-usage-stats \
  --num-cpus="$SLURM_CPUS_PER_TASK" --temp-dir="/tmp/ray-$SLURM_JOB_ID"

others=$((SLURM_JOB_NUM_NODES - 1))
if ((others > 0)); then
  srun --nodes="$others" --ntasks="$others" --exclude="$SLURMD_NODENAME" --kill-on-bad-exit=0 \
    --cpus-per-task="$SLURM_CPUS_PER_TASK" \
    ray start --address="$address" --num-cpus="$SLURM_CPUS_PER_TASK" --block &
fi

# The search takes up the other machines as they join. Slurm ends Ray when the search exits.
exec treesearch search "$@" --address "$address"
