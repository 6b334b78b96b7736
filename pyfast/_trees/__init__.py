"""Losses, growth, pruning, filled trees and forests."""
