"""A channel's top wall, narrowed by a quarter at its middle. Both x and the height are in m."""

import math


def height(x):
    return 200e-6 * (1 - 0.25 * math.exp(-(((x - 2500e-6) / 500e-6) ** 2)))
