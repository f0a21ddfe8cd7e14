"""Onsets and outcomes, their intervals and nulls, and the tables and figures made from them."""


rule label_outcomes:
    localrule: True
    input:
        **TRAJECTORIES,
    output:
        labels=LABELS,
    log:
        "results/logs/label_outcomes/{model}/{task}.log",
    benchmark:
        "results/timings/label_outcomes/{model}/{task}.tsv"
    conda:
        ANALYSIS_ENV
    params:
        **job("label_outcomes", config["outcomes"]),
    shell:
        RUN_SCRIPT


rule outcomes:
    localrule: True
    input:
        labels=everywhere(LABELS),
    output:
        outcomes="results/outcomes.parquet",
    log:
        "results/logs/outcomes.log",
    benchmark:
        "results/timings/outcomes.tsv"
    conda:
        ANALYSIS_ENV
    params:
        **job("outcomes", config["outcomes"]),
    shell:
        RUN_SCRIPT


DELIVERED.append(rules.outcomes.output.outcomes)
