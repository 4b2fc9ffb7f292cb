"""The four classifiers, their bases and their compact forms."""
