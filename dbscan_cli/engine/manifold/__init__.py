"""The steps of the manifold method, in order: `reduce`, `neighbours`, `graph`, `layout` and `selection`."""
