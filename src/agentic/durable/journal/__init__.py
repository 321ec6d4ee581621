"""Durable runs that this process drives, with their journals in a `RunStorage`."""
