# A rectangular enclosure, 0.5 to 8 times as high as it is wide.
from: enclosure
stages:
  - name: aspect
    inputs: [aspect]
    head: multiply                # log Nu is 0 in conduction, at any aspect
    ranges: {Ra: [100, 1e6], Pr: [0.5, 100]}
    data: {simulate: 60}
    test: {simulate: 60}
