"""The version of the method behind each table of model work. It is part of every item's key.

Raise one whenever its numbers change, and an upgrade then redoes those items.
tests/test_methods.py fails until you have.
"""

METHODS = {
    "generations": 1,
    "calibration": 1,
    "attention": 2,
    "reliance": 1,
    "verification": 2,
    "blindfold": 1,
}
