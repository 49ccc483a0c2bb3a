"""The probes that a board runs to test what markeb relies on. See docs/verification.md."""
