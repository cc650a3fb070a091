"""Pure-JAX environments with gymnax's interface."""
