"""The panoramic study: impacted teeth and image quality."""
