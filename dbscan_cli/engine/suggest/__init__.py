"""Suggests an eps from what DBSCAN finds at every eps. See docs/choosing-eps.md."""
