"""Durable runs in a SQLite file, with no server."""
