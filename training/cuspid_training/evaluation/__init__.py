"""Measuring a served study against labels, and tuning it on them."""
