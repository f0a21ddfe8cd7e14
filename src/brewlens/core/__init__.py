"""What every other package needs: errors, the task, arrays, groups, files and the config."""
