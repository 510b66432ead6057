# The square enclosure's u, v, p and T: air first, then any fluid.
problem: enclosure-fields
stages:
  - name: air
    inputs: [Ra]
    branch_layers: [48, 48, 48]
    training: {steps: 15000}
    data: {simulate: 12}
    calibration: {simulate: 60}
    test: {simulate: 8}

  - name: fluid                   # anchored at Pr 0.71
    inputs: [Pr]
    branch_layers: [48, 48, 48]
    head_layers: [48]
    training: {steps: 40000}
    data: {simulate: 36}
    calibration: {simulate: 400}
    test: {simulate: 20}
