"""Distributions, and what is computed from them."""
