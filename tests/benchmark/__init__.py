"""Compares markeb with Vela. docs/performance.md describes the method."""
