"""Durable runs in a Postgres database. All but `schema` needs the `postgres` extra."""
