"""Shapley contributions of a user's columns to a forecast."""
