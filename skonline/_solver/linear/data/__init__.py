"""From X to tiles. Nothing here knows of weights."""
