# A straight fin from its equations alone, and then a tapered one. Neither needs a simulation.
problem: fin.py
stages:
  - name: straight
    inputs: [Bi]
    residuals_only: true
    branch_layers: [24, 24]
    training: {steps: 10000}

  - name: tapered                 # anchored at tip = 1
    inputs: [tip]
    residuals_only: true
    branch_layers: [24, 24]
    head_layers: [24]
    training: {steps: 6000}
