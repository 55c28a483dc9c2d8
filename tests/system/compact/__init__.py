"""A second decoder of field packets, which follows doc/compact.md and shares no code with ibid."""
