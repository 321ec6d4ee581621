"""The forms in which recordings and durable runs keep things. Every release reads them all."""
