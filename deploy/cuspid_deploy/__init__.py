"""Starting and supervising Triton."""
