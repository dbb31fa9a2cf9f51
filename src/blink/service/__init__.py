"""`blink serve`: a monitored model behind an OpenAI-compatible HTTP endpoint."""
