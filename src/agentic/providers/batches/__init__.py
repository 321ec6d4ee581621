"""The batch APIs of Anthropic and OpenAI, behind the endpoint that every dialect calls."""
