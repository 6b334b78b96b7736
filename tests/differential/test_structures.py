"""Both packages' structures against a plain list, through arbitrary sequences of calls."""

import numpy as np
import pytest
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, invariant, precondition, rule

import pyfast
import pyref
from support import strategies as s

PACKAGES = pyfast, pyref
values = st.integers(-20, 20).map(lambda value: value / 4)


class Heaps(RuleBasedStateMachine):
    @initialize(start=st.lists(values, max_size=40))
    def create(self, start):
        self.heaps, self.model = [package.MinMaxHeap(start) for package in PACKAGES], sorted(start)

    @rule(value=values)
    def push(self, value):
        self.model = sorted([*self.model, value])
        for heap in self.heaps:
            heap.push(value)

    @precondition(lambda self: self.model)
    @rule(greatest=st.booleans())
    def pop(self, greatest):
        assert {heap.pop_max() if greatest else heap.pop_min() for heap in self.heaps} == {self.model.pop(-greatest)}

    @invariant()
    def ends_agree(self):
        for heap in self.heaps:
            assert len(heap) == len(self.model)
            assert not self.model or (heap.min(), heap.max()) == (self.model[0], self.model[-1])


class FenwickTrees(RuleBasedStateMachine):
    @initialize(size=st.integers(1, 70))
    def create(self, size):
        self.trees, self.model = [package.FenwickTree(size) for package in PACKAGES], [0] * size

    @rule(index=st.integers(0, 69), value=values)
    def add(self, index, value):
        self.model[index % len(self.model)] += value
        for tree in self.trees:
            tree.add(index % len(tree), value)

    @rule(ends=s.exactly(2, st.integers(0, 70)))
    def sums_agree(self, ends):
        start, stop = sorted(end % (len(self.model) + 1) for end in ends)
        assert {tree.prefix_sum(stop) for tree in self.trees} == {sum(self.model[:stop])}
        assert {tree.range_sum(start, stop) for tree in self.trees} == {sum(self.model[start:stop])}


TestHeaps, TestFenwickTrees = Heaps.TestCase, FenwickTrees.TestCase
TestHeaps.settings = TestFenwickTrees.settings = s.examples(0.3)


@pytest.mark.parametrize("package", PACKAGES)
@pytest.mark.parametrize("size", [*range(1, 17), 300])
def test_a_heap_drains_in_order_from_either_end(package, size):
    rng = np.random.default_rng(size)
    for _ in range(300 // size):
        start = rng.integers(0, 2 * size, size).tolist()
        heap, model = package.MinMaxHeap(start), sorted(start)
        for greatest in (rng.random(size) < 0.5).tolist():
            assert (heap.pop_max() if greatest else heap.pop_min()) == model.pop(-greatest)


@pytest.mark.parametrize("package", PACKAGES)
def test_both_refuse_the_same_calls(package):
    heap, tree = package.MinMaxHeap(), package.FenwickTree(3)
    calls = [lambda: tree.add(3, 1), lambda: tree.add(-1, 1), lambda: tree.prefix_sum(4), lambda: tree.range_sum(2, 1)]
    for call in [heap.min, heap.max, heap.pop_min, heap.pop_max, *calls]:
        with pytest.raises(IndexError):
            call()
    with pytest.raises(ValueError, match="size"):
        package.FenwickTree(-1)
