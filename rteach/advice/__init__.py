"""Teachers outside a run: advising any training loop, and explaining their choices."""
