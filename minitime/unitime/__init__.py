"""UniTime (Li et al., 2025): a chat model reads frames with timestamps between them, and names the right ones."""
