"""PPO and SAC as they are usually run, for any Gymnasium environment. The paper's learners are a level up."""
