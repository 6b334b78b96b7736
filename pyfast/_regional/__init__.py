"""Held-out risk of nested trees, its rates, and regions."""
