"""Conduction in a tapered fin, a problem that the library lacks. Lengths are in base thicknesses.

The base is at T = 1. Both faces and the tip lose heat to a fluid at T = 0, by a Biot number Bi.
"""

import metamodel as mm

LENGTH = 3.0


class Fin(mm.FieldProblem):
    variables = {
        "Bi": mm.Input(scale="log", range=(0.02, 1)),
        "tip": mm.Input(range=(0.3, 1)),  # its thickness
    }
    held = {"tip": 1.0}  # until a stage makes it an input
    outputs = {"T": mm.Output(range=(0, 1))}
    quantities = {"efficiency": mm.Output()}

    # The geometry: the upper half, from the plane of symmetry at y = 0.
    def span(self, design):
        return 0.0, LENGTH

    def top(self, values):
        return (1 + (values["tip"] - 1) * values["x"] / LENGTH) / 2

    # The equations and boundary conditions, as what should be zero.
    def equations(self, fields, values):
        return {"conduction": fields.T.laplacian}

    def conditions(self, fields, values):
        T = fields.T
        outward = values["normal_x"] * T.dx + values["normal_y"] * T.dy
        cooled = values["on_top"] + values["on_right"]
        return {
            "base": values["on_left"] * (T.value - 1),
            "symmetry": values["on_bottom"] * outward,
            "cooling": cooled * (outward + values["Bi"] * T.value),
        }

    # The integral quantities: the heat lost, over that of a fin at the base's temperature.
    def integrate(self, grid, fields, design):
        T, face, tip = fields["T"], grid.along(-1), grid.across()[-1]
        return {"efficiency": (face @ T[:, -1] + tip @ T[-1]) / (face.sum() + tip.sum())}
