"""grow.c through ctypes: ``python grow_ctypes.py build/libscorewood.so``."""

import sys
from ctypes import CDLL, Structure, addressof, byref, c_double, c_int, c_size_t, c_uint8, c_uint32, c_uint64, c_void_p
from typing import Any

library = CDLL(sys.argv[1])
KINDS = {"i": c_int, "u": c_uint32, "z": c_size_t, "d": c_double, "p": c_void_p}


def struct(kinds: str, *values: Any) -> Any:
    """A structure of scorewood.h, a letter per field. "s" is a nested one, and an array stands for its address."""
    fields = [(f"f{k}", type(values[k]) if kind == "s" else KINDS[kind]) for k, kind in enumerate(kinds)]
    given = (addressof(value) if hasattr(value, "_length_") else value for value in values)
    return type("Struct", (Structure,), {"_fields_": fields})(*given)


def array(kind: Any, *values: float) -> Any:
    return (kind * len(values))(*values)


def check(status: int) -> None:
    if status:
        raise RuntimeError(f"scorewood returned status {status}")


x, y = array(c_double, 2, 1, 4, 3, 8, 6, 5, 7), array(c_double, 1, 2, 3, 4, 20, 25, 30, 50)
rows, leaf_of = array(c_uint32, *range(8)), (c_uint32 * 8)()
table, sample = struct("uuppp", 8, 1, x), struct("uppp", 8, rows, y)
crps_left_out = struct("iiiup", 0, 0, 1)
options, grown = struct("siuuuuud", crps_left_out, 0, 2**32 - 1, 2, 3, 1), struct("uzdppp")
try:
    check(library.sw_grow(byref(table), byref(sample), byref(options), c_uint64(0), None, byref(grown), leaf_of))
    n_nodes, n_labels, nodes, labels = grown.f0, grown.f1, grown.f3, grown.f5
    spans, means = (struct("uud").__class__ * n_nodes)(), (c_double * n_nodes)()
    members, ascending = (c_uint32 * 8)(), (c_uint8 * n_nodes)()
    tree = struct("uzppppppp", n_nodes, n_labels, nodes, labels, spans, means, members, None, ascending)
    targets = struct("upp", 8, y)
    check(library.sw_fill(byref(tree), byref(targets), leaf_of, array(c_uint8, *[1] * 8)))

    new_x, leaves, quantiles = array(c_double, 2.5, 7.5), (c_uint32 * 2)(), (c_double * 6)()
    library.sw_route(byref(tree), 1, byref(struct("pzzzpi", new_x, 1, 1, 2)), leaves)
    mixture, levels = struct("supzp", targets, 1, addressof(tree), 2, leaves), array(c_double, 0.1, 0.5, 0.9)
    check(library.sw_mixture_quantiles(byref(mixture), levels, c_size_t(3), c_size_t(0), quantiles))
    print(*quantiles[:3])
    print(*quantiles[3:])
finally:
    library.sw_grown_free(byref(grown))
