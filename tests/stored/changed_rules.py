"""The fixtures whose models go on learning by a rule that has changed since they were stored.

On loading they give their old scores exactly. After more rows they need only be about as good.
"""

# Patterns of "folder/name", as for `fnmatch`.
LEARNS_DIFFERENTLY = [
    # Boosting has finer bins in the tails, and no twin trees.
    "format-2*/boost*",
    # The tuner of version 0.1 has gone, and the account of alerts is simpler.
    "format-1/ensemble*",
    "format-1/pipeline",
    "format-2*/ensemble-unit*",
    "format-2/ensemble-alerts",
    "format-2/ensemble-fpr",
    # The rare class becomes the positive one.
    "format-2-more/ensemble-majority",
]
