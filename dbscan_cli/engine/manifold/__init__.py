"""The manifold method. `group.py` runs its steps: `reduce`, `neighbours`, `graph`, `layout` and `selection`."""
