"""A second decoder of field payloads, which follows doc/internals/compact.md and shares no code with ibid."""
