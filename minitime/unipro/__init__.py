"""UniPro (Zhang et al., 2026): which product of a catalog a video shows, and when, from its frames and speech."""
