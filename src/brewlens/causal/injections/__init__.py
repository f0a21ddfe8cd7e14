"""The injections. Whatever a module here declares joins `causal.catalogue`."""
