"""Signals, which are named functions from a trace to numbers; and the choice of layers."""
