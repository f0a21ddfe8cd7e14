"""A stage is a plain function with a description beside it. Rules and studies both go by that.

A stage reads earlier results and returns frames; it knows neither jobs nor folders. Each has a
module of its own, because a rule reruns when any module that it imports changes.
"""
