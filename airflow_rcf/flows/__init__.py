"""The flow store, record accounting, and the contract that a processor meets."""
