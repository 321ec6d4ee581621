"""Ways to watch flows and to connect them to other systems. Import each by its own name."""
