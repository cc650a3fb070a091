"""Sweeps: from a TOML file to cells, and from cells to finished runs."""
