"""Fetch Reach: move an arm's gripper to a goal, on MJX physics or on a linear model."""
