"""Prints the lower bounds of pyproject.toml as pip constraints that pin those versions."""

import re
from pathlib import Path

LOWER_BOUND_PATTERN = re.compile(r'"(?P<name>[a-z][\w-]*)(?:\[[\w,]*\])?>=(?P<version>[\d.]+)[",;]')

for match in LOWER_BOUND_PATTERN.finditer(Path("pyproject.toml").read_text("utf-8")):
    print(f"{match['name']}=={match['version']}")
