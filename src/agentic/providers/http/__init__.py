"""The one HTTP path: providers build bodies and read replies, and this sends and retries."""
