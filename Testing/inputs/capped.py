"""Runs commands under an operating system's limit, in a process of their own.

Usage: LIMIT BYTES, and a JSON list of commands on standard input. Prints each one's code and output.
"""

import json
import resource
import sys

import psutil
import pydicom  # noqa: F401 (mapped before the cap is set)
import SimpleITK  # noqa: F401
from scipy import ndimage  # noqa: F401

from Testing.inputs.running import command

name, size = sys.argv[1], int(sys.argv[2])
in_use = psutil.Process().memory_info().vms if name == "RLIMIT_AS" else 0
resource.setrlimit(getattr(resource, name), (in_use + size, in_use + size))
print(json.dumps([command(*words) for words in json.load(sys.stdin)]))
