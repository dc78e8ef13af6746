"""Links other people's test programs and random ones with Whittle, and runs them."""
