"""Real nodes, origins and relays on loopback. A test derives from Case, which starts them and cleans up.

After a build, `python3 tests/system/test_wire.py -k repeat` runs the tests there that have "repeat" in their
names.
"""

from .case import Case, readings
from .origin import Reply
from .tools import BUILD, SOURCE, ibid, run, wait_until

__all__ = ["BUILD", "SOURCE", "Case", "Reply", "ibid", "readings", "run", "wait_until"]
