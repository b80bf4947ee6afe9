"""The engine: the contract that a processor meets, and the executor that runs a step."""
