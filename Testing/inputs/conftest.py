from Testing.host.fixtures import *  # noqa: F403
