"""The parts of the recipe for durations. `pyref/lives/` is their specification."""
