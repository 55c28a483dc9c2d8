# The tests of the queue plugin.
