"""The neural network parts that all model families share.

Shape letters, here and in the rest of the package:

    B batch     L tokens    S keys (cached tokens and L)    D model width
    N heads     G key/value heads    E head width           V vocabulary
    T frames    H, W height and width, in pixels or tokens
"""
