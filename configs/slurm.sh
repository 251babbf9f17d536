#!/bin/bash
#SBATCH --job-name=downscale
#SBATCH --nodes=1
#SBATCH --ntasks=1
#SBATCH --cpus-per-task=8
#SBATCH --mem=16G
#SBATCH --time=00:30:00
#
# sbatch configs/slurm.sh [CONFIG.toml [OPTION...]]
#
# Submit it from a shell in which `downscale` is on the PATH. It uses the cores that the job was given.
set -euo pipefail

exec downscale run --config "${1:-configs/demo.toml}" --verbose "${@:2}"
