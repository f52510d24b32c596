"""One file a model family: its config, tensor names and preprocessing."""
