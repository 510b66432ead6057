# The gap between two cylinders. It has no base in common with the square, so it reuses its blocks.
problem: annulus
stages:
  - name: annulus
    inputs: [Ra, Pr, ratio]
    reuse: {from: enclosure, as: square}
    head: multiply
    data: {simulate: 60}
    test: {simulate: 60}
