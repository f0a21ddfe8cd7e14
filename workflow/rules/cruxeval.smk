# CRUXEval-O: an outside benchmark with free-text answers, beside the Resolved share.


include: "../functions/cruxeval.smk"


if CRUXEVAL["enabled"]:

    rule cruxeval_download:
        output:
            data="results/cruxeval/test.jsonl",
        log:
            "results/logs/cruxeval_download.log",
        benchmark:
            "results/timings/cruxeval_download.tsv"
        localrule: True
        conda:
            ANALYSIS_ENV
        params:
            **job("cruxeval_download"),
        shell:
            RUN_SCRIPT

    rule cruxeval_items:
        input:
            data=[] if CRUXEVAL["data"] else rules.cruxeval_download.output.data,
        output:
            subset="results/cruxeval/items.parquet",
        log:
            "results/logs/cruxeval_items.log",
        benchmark:
            "results/timings/cruxeval_items.tsv"
        localrule: True
        conda:
            ANALYSIS_ENV
        params:
            **job("cruxeval_items", cruxeval_subset_settings()),
        shell:
            RUN_SCRIPT

    rule cruxeval_generate:
        input:
            subset=rules.cruxeval_items.output.subset,
            model=DOWNLOADED,
        output:
            completions="results/cruxeval/{model}/completions.parquet",
        log:
            "results/logs/cruxeval_generate/{model}.log",
        benchmark:
            "results/timings/cruxeval_generate/{model}.tsv"
        conda:
            MODEL_ENV
        threads: TORCH_THREADS
        resources:
            **model_resources(benchmarked=False),
        params:
            **job("cruxeval_generate", cruxeval_model_settings),
        shell:
            RUN_SCRIPT

    rule cruxeval_scores:
        input:
            subset=rules.cruxeval_items.output.subset,
            completions=expand(rules.cruxeval_generate.output.completions, model=ALL_MODELS),
        output:
            **table("cruxeval_accuracy", "9 CRUXEval-O", "Accuracy", paper=["Table 59"]),
            answers="results/cruxeval/answers.parquet",
        log:
            "results/logs/cruxeval_scores.log",
        benchmark:
            "results/timings/cruxeval_scores.tsv"
        localrule: True
        conda:
            ANALYSIS_ENV
        params:
            **job("cruxeval_scores"),
        shell:
            RUN_SCRIPT

    rule cruxeval_ranking:
        input:
            accuracy=rules.cruxeval_scores.output.cruxeval_accuracy_parquet,
            outcomes="results/outcomes.parquet",
        output:
            **table("cruxeval_ranking", "9 CRUXEval-O", "Accuracy against Resolved"),
        log:
            "results/logs/cruxeval_ranking.log",
        benchmark:
            "results/timings/cruxeval_ranking.tsv"
        localrule: True
        conda:
            ANALYSIS_ENV
        params:
            **job("cruxeval_ranking"),
        shell:
            RUN_SCRIPT
