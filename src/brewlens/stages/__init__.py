"""One plain function a stage, called by the workflow's scripts and by a study alike.

A stage reads earlier results and returns frames; it knows neither jobs nor folders. Each has a
module of its own, because a rule reruns when any module that it imports changes.
"""
