"""Training and scoring the sinus study."""
