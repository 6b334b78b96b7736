"""The survival model. `fit` states it. Read `pyref/life_table.py` first, and then `cox`, `effects` and `aft`."""
