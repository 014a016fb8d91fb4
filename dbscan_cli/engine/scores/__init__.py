"""How good a clustering is: against known labels, and by its own geometry."""
