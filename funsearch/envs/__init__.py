"""Gymnasium environments. Importing this package registers each as `funsearch/<Name>-v0`."""

import gymnasium

TORCS = "funsearch/Torcs-v0"

_WORLDS = {
    "StairClimber": "karel.tasks",
    "Maze": "karel.tasks",
    "TopOff": "karel.tasks",
    "FourCorner": "karel.tasks",
    "Harvester": "karel.tasks",
    "SparseMaze": "karel.tasks",
    "DeepMaze": "karel.tasks",
    "Parking": "parking",
    "NestedTasks": "nested_tasks",
}

for _name, _module in _WORLDS.items():
    gymnasium.register(
        f"funsearch/{_name}-v0",
        entry_point="funsearch.envs.forms:SingleEnv",
        vector_entry_point="funsearch.envs.forms:BatchEnv",
        kwargs={"world": f"funsearch.envs.{_module}:{_name}"},
    )

# A simulator in another process has no vector form.
gymnasium.register(TORCS, entry_point="funsearch.envs.torcs:TorcsEnv")
