LIMIT = 9


# EVOLVE-BLOCK-START
def width():
    return 1


# EVOLVE-BLOCK-END
