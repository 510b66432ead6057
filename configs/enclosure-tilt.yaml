# The square enclosure, tilted by up to 30 degrees either way.
from: enclosure
stages:
  - name: tilt
    inputs: [tilt]
    head: multiply                # log Nu is 0 in conduction, at any tilt
    ranges: {Ra: [100, 1e7], Pr: [0.1, 100]}
    data: {simulate: 60}
    test: {simulate: 60}
