"""From a file as an X-ray unit wrote it to grey pixels."""
