# Multiple choice in a chat, facts with open answers, and two-digit sums. From the project's folder:
#   snakemake --cores 2 --configfile resources/examples/tasks.yaml --config output=results-tasks
models:
  - name: smollm2-135m-instruct
    id: HuggingFaceTB/SmolLM2-135M-Instruct
    size: 0.135

tasks: []

datasets:
  - name: quiz
    title: Multiple choice
    path: resources/examples/quiz.jsonl # Each row has its own `choices`.
    chat:
      reply: The answer is
    answer_prefix: " "
    dimensions: [topic]

  - name: facts
    title: Facts
    path: resources/examples/facts.csv
    answers: open
    answer_prefix: " "
    dimensions: [relation]

  - name: sums
    title: Two-digit sums
    path: resources/examples/sums.csv # The answer set is the numbers that occur, 35 to 54.
    answer_prefix: " "
    dimensions:
      carry: ["no", "yes"]
