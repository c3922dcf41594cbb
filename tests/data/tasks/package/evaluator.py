from shapes import area, sides


def evaluate(program_path):
    return {"combined_score": float(area.area()) if sides.width() <= sides.LIMIT else 0.0}
