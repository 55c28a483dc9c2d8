"""Three real nodes under traffic and faults. `./dev soak` runs it: see doc/internals/reliability.md."""
