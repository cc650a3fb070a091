"""Learning algorithms. They know nothing of teachers."""
