"""Metrics and their intervals, on plain arrays.

Throughout, `y` holds class indices (1 is the positive class) or values, `p` has one column for two classes and for
regression and otherwise one for each class, and `w` holds row weights. A metric that is undefined is NaN.
"""
