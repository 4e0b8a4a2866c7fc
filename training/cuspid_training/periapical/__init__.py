"""Training and scoring the periapical study."""
