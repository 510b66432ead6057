# Fields, Nu and f of a microchannel: water in a smooth channel, then a nanofluid, then two arcs.
# It takes 330 flow solutions in all: data/make_microchannel.py calibrates on the same flows.
problem: microchannel
members: 4
stages:
  - name: water
    inputs: [Re]
    branch_layers: [32, 32, 32]
    training: {steps: 20000}
    data: {simulate: 12}
    calibration: ../data/microchannel/calibration-water.csv
    test: {simulate: 8}

  - name: nanofluid               # anchored at phi = 0
    inputs:
      phi: {base: 0}
    head: multiply
    changes: [T]                  # without dimensions, the flow does not depend on phi
    branch_layers: [24, 24]
    training: {steps: 8000}
    data:
      - {simulate: 10}
      # A small Latin hypercube leaves corners empty, and these lie farthest from the parent.
      - {simulate: 1, within: {Re: [40, 43], phi: [0.095, 0.1]}}
      - {simulate: 1, within: {Re: [900, 1000], phi: [0.095, 0.1]}}
    calibration: ../data/microchannel/calibration-nanofluid.csv
    test: {simulate: 12}

  - name: grooved                 # anchored at a flat wall, whatever a3, R1 and R2
    inputs:
      a3:
      R1:
      R2:
      delta1: {base: 0}
      delta2: {base: 0}
    head: concatenate
    branch_layers: [96, 96, 96, 96]
    head_layers: [96]
    training: {steps: 60000}
    data:
      - {simulate: 280}
      # Fast flow past a tall protrusion is a small corner of the ranges, and by far the hardest.
      - {simulate: 13, seed: 1, within: {Re: [300, 1000], R1: [270e-6, 350e-6], delta1: [-0.3, -0.2]}}
      - {simulate: 13, seed: 2, within: {Re: [300, 1000], R2: [270e-6, 350e-6], delta2: [-0.3, -0.2]}}
    test: {simulate: 100}
