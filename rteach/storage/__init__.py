"""Run and sweep folders: their manifests, results, weights and checkpoints."""
