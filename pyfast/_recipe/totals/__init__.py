"""How rows depend on each other, and so their joint draws and totals. `pyref/copula.py` is the specification."""
