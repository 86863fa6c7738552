"""From frames to one vector of statistics per recording."""
