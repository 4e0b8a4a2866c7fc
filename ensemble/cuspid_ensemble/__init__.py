"""What runs inside Triton, and the types that it shares with clients."""
