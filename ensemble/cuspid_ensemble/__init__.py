"""What runs inside Triton, and the types that it shares with clients."""

VERSION = "0.1.0"
