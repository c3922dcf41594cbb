from .sides import width


def area():
    return width() * 2
