# Nu of a square enclosure: air first, then any fluid. data/make_enclosure.py solved the cases.
problem: enclosure
stages:
  - name: air
    inputs: [Ra]
    data: ../data/enclosure/air.csv
    calibration: ../data/enclosure/calibration-air.csv
    test: ../data/enclosure/test-air.csv

  - name: fluid                   # anchored: at Pr 0.71 it is still the air model
    inputs:
      Pr: {base: 0.71}
    head: multiply
    branch_layers: [16, 16]
    data: [../data/enclosure/fluids.csv, ../data/enclosure/ridge.csv]
    calibration: ../data/enclosure/calibration.csv
    test: ../data/enclosure/test.csv

  - name: joint                   # a new head on both frozen branches
    head: concatenate

  - name: tuned
    unfreeze: [fluid, joint]
