"""The fixtures whose models go on learning by a rule that has changed since they were stored.

On loading they give their old scores exactly. After more rows they need only be about as good.
"""

# Patterns of "folder/name", as for `fnmatch`.
LEARNS_DIFFERENTLY = [
    # Boosting has finer bins in the tails, and no twin trees.
    "format-2*/boost*",
]
