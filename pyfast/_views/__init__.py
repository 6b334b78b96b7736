"""Fitted trees as data, text and pictures."""
