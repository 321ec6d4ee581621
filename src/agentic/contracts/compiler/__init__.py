"""From pydantic's core schema for a type to its graph, and a validator of our JSON data."""
