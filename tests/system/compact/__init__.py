"""A second decoder of field packets, which follows doc/internals/compact.md and shares no code with ibid."""
