"""Three real nodes under mixed traffic and faults, as doc/reliability.md describes. `./dev soak` runs it."""
