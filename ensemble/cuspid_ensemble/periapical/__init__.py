"""The periapical study: whether two CBCT slices of a root show a lesion."""
