"""Examples: CUE-Bench, users' generators and users' files, and statistics about them."""


def one_of(names):
    """A wildcard constraint. With no names it matches nothing."""
    return "|".join(map(re.escape, names)) or "(?!)"


rule cue_bench:
    localrule: True
    output:
        examples=EXAMPLES,
    log:
        "results/logs/cue_bench/{task}.log",
    benchmark:
        "results/timings/cue_bench/{task}.tsv"
    wildcard_constraints:
        task=one_of(config["tasks"]),
    conda:
        ANALYSIS_ENV
    params:
        **job("cue_bench", config["benchmark"]),
    shell:
        RUN_SCRIPT
