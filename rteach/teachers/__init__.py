"""Teachers. They know nothing of any domain."""
