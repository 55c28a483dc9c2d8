# Filled in with the queue.
