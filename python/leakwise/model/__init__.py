"""The model file, its verdict rule and the runtime that scores it."""
