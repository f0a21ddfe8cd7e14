# Two tasks that are not about digits. From the project's folder:
#   snakemake --cores 2 --configfile resources/examples/config.yaml --config output=results-examples
tasks: []

datasets:
  - name: predicates
    title: True or False
    path: resources/examples/predicates.csv
    answers: ["True", "False"]
    answer_prefix: " "
    neutral_target: "# The value of x is"
    dimensions:
      form: [direct, negated, in_function]
      test: [comparison, membership, prefix]

generators:
  - name: swaps
    title: Colour swaps
    function: resources/examples/swaps.py:draw
    answers: [red, green, blue]
    neutral_target: '# The value of x is "'
    dimensions:
      swaps: [0, 1, 2, 3]
