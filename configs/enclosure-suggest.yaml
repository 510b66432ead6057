# The enclosure gains its aspect ratio from the cases that the model itself asks for.
from: enclosure
stages:
  - name: aspect
    inputs: [aspect]
    head: multiply
    ranges: {Ra: [1, 1e6], Pr: [0.5, 1e5]}
    data: {simulate: 12}
    suggest: {budget: 48, batch: 6, target: 0.002}
    test: {simulate: 30}
