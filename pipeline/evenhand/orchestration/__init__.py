"""Dagster wiring, with no audit logic."""
