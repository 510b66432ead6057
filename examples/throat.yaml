# The nanofluid channel, adapted to your own wall. Only the test is simulated.
from: microchannel/nanofluid
stages:
  - name: throat
    wall: throat.py               # or a table of x and height
    ranges: {Re: [40, 300]}
    residuals_only: true
    branch_layers: [48, 48, 48]
    head_layers: [48]
    test: {simulate: 6}
