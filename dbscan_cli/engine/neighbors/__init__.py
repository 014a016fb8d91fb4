"""Two ways to find neighbours, behind one protocol. Neither ever holds all the neighbour lists."""
