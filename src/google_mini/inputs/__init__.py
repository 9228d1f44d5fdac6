"""What every reader of users' input shares: errors, text decoding and validated settings."""
