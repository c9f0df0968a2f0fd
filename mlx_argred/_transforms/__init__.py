"""vmap, vjp and jvp rules for code that has none of its own."""
