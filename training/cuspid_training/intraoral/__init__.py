"""Training and scoring the intraoral study."""
