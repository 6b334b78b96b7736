"""Export to ONNX. `tensor.py` records NumPy's operations as a graph, so a piece's lines here are mostly its own
formulas. `pieces.py` lists which pieces have lines, and why the others are refused."""
