"""Matrix products over blocks of points, in numpy alone: for wide vectors, and for small tables."""
