from itertools import permutations

from hypothesis import strategies as st

seeds = st.integers(0, 2**32 - 1)
axis_orders = st.sampled_from(list(permutations(range(3))))
axis_flips = st.tuples(st.booleans(), st.booleans(), st.booleans())
