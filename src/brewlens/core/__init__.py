"""What every other package needs: errors, the task, array types, files and the config."""
