"""Measuring a server: load, statistics and memory."""
