"""From a log of events with late labels to alerts."""
