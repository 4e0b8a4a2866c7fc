"""The ways in which images arrive."""
