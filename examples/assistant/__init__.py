"""The parts of the assistant that service.py serves."""
