"""The recipe for events: counts and costs, with or without an exposure."""
