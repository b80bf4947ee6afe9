"""One `Book` interface, and the books behind it."""
