"""The learners that compare.py measures. Each module imports one library, and no other."""
