"""Measures `verify` on spoilt models and spoilt compiled files. See docs/verification.md."""
