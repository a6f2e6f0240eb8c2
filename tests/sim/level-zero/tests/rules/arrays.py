"""A dpnp program with an element-wise kernel and a reduction."""

import dpnp

numbers = dpnp.arange(1000, dtype=dpnp.int32, device="level_zero:gpu")
print(int((numbers * numbers).sum()))
