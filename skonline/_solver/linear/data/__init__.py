"""Turning X into tiles, the one form of rows that the learners read, and standardising them."""
