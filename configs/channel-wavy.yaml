# The nanofluid channel, with a sine wave on its top wall.
from: microchannel/nanofluid
stages:
  - name: wavy                    # anchored at a flat wall, whatever the wavelength
    problem: channel
    inputs: [amplitude, wavelength]
    ranges: {Re: [40, 500]}
    branch_layers: [64, 64, 64]
    head_layers: [64]
    data: {simulate: 36}
    test: {simulate: 30}
