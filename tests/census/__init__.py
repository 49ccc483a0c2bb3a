"""Counts the patterns of ordering and addressing in markeb's streams and in others'. See docs/verification.md."""
