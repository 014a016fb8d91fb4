"""Graph algorithms on edge arrays: connected components, single linkage and HDBSCAN's condensed tree."""
