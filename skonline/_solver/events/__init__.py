"""The kernels of a detector: its clock, the history of its entities, and the pace of alerts."""
