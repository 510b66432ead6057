# A rectangular enclosure from many runs on a coarse grid, corrected by a few converged ones.
problem: enclosure
stages:
  - name: coarse
    inputs:
      Ra: {range: [100, 1e6]}
      Pr: {range: [0.5, 100]}
      aspect:
    branch_layers: [16, 16]
    data: {simulate: 140, cells: 8}

  - name: fine
    corrects: true
    data: {simulate: 10}
    test: {simulate: 30}
