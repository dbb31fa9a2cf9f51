"""Prints config.schema.json, with each setting's docstring as its description."""

import json

from blink.settings import Settings

# Finding the docstrings takes a fifth of a second, which no other command should pay.
Settings.model_config["use_attribute_docstrings"] = True

from blink.config import Config  # noqa: E402

print(json.dumps(Config.model_json_schema(), indent=2))
