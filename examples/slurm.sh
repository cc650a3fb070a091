#!/usr/bin/env bash
# Submit a sweep as two job arrays and a report: examples/slurm.sh FILE.toml SHARDS [sbatch options]
set -euo pipefail
file=$(printf %q "$1") shards=$(($2))
out=$(printf %q "runs/$(basename "$1" .toml)")
shift 2

# `exec` lets rteach hear Slurm's SIGTERM, on which it saves; a requeued job goes on from there.
sweep="exec rteach sweep $file --out $out --shard \$SLURM_ARRAY_TASK_ID/$shards"
submit() { sbatch --parsable --requeue "$@" | cut -d';' -f1; }

tuning=$(submit "$@" --array="1-$shards" --wrap="$sweep --tune-only")
fresh=$(submit "$@" --array="1-$shards" --dependency="afterok:$tuning" --wrap="$sweep")
submit "$@" --dependency="afterany:$fresh" --wrap="rteach report $out"
