"""Checks of what callers pass in. Every refusal is worded here."""
