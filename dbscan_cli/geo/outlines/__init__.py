"""Draws a shape around each cluster, in the plane or in longitude and latitude."""
