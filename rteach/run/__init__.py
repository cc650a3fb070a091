"""From settings to a run folder: seeds onto devices, results onto disk."""
