# The square enclosure around a square insulator of side d.
from: enclosure
stages:
  - name: hollow
    inputs:
      d: {range: [0, 0.9]}
    head: concatenate             # the insulator moves the zero of log Nu in conduction
    ranges: {Ra: [100, 1e7], Pr: [0.1, 100]}
    data: {simulate: 60}
    test: {simulate: 60}
