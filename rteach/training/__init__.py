"""The one teaching loop, and the training and testing of a teacher through it."""
