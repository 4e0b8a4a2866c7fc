"""The intraoral study: which condition a bitewing or periapical radiograph shows."""
