"""Prints the SQL that makes the tables of runs, for a role that may create them."""

from agentic.durable.postgres.schema import CREATE_SCHEMA, CREATE_TABLES

if __name__ == "__main__":
    print(f"{CREATE_SCHEMA};\n{CREATE_TABLES}")
