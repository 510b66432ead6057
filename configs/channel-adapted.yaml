# The nanofluid channel, adapted to one wavy wall on its equations alone. Only the test is simulated.
from: microchannel/nanofluid
stages:
  - name: adapted
    problem: channel
    fixed: {amplitude: 40e-6, wavelength: 800e-6}
    ranges: {Re: [40, 300]}
    residuals_only: true
    branch_layers: [48, 48, 48]
    head_layers: [48]
    test: {simulate: 10}
