"""Karel's grid world: the paper's five tasks, SparseMaze and DeepMaze."""
