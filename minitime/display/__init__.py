"""Results for people to look at: in the terminal, or on a page."""
