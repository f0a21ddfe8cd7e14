# CRUXEval-O: an outside benchmark with free-text answers, beside the Resolved share.


if CRUXEVAL["enabled"] or CRUXEVAL["lenses"]:

    rule cruxeval_download:
        output:
            data=stored(layout.CRUXEVAL_DATA),
        log:
            log_file("cruxeval_download"),
        benchmark:
            timing_file("cruxeval_download")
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
            subset=stored(layout.CRUXEVAL_ITEMS),
        log:
            log_file("cruxeval_items"),
        benchmark:
            timing_file("cruxeval_items")
        localrule: True
        conda:
            ANALYSIS_ENV
        params:
            **job("cruxeval_items", cruxeval_subset_settings()),
        shell:
            RUN_SCRIPT


if CRUXEVAL["lenses"]:

    rule cruxeval_task:
        input:
            subset=rules.cruxeval_items.output.subset,
        output:
            examples=stored(layout.EXAMPLES, task=CRUXEVAL_TASK),
        log:
            log_file("cruxeval_task"),
        benchmark:
            timing_file("cruxeval_task")
        localrule: True
        conda:
            ANALYSIS_ENV
        params:
            **job("cruxeval_task", {"seed": CRUXEVAL["seed"]}),
        shell:
            RUN_SCRIPT


if CRUXEVAL["enabled"]:

    rule cruxeval_generate:
        input:
            subset=rules.cruxeval_items.output.subset,
            model=DOWNLOADED,
        output:
            completions=stored(layout.CRUXEVAL_COMPLETIONS),
        log:
            log_file("cruxeval_generate/{model}"),
        benchmark:
            timing_file("cruxeval_generate/{model}")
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
            **table("cruxeval_accuracy"),
            answers=stored(layout.CRUXEVAL_ANSWERS),
        log:
            log_file("cruxeval_scores"),
        benchmark:
            timing_file("cruxeval_scores")
        localrule: True
        conda:
            ANALYSIS_ENV
        params:
            **stage_job("cruxeval_scores"),
        shell:
            RUN_SCRIPT

    rule cruxeval_ranking:
        input:
            accuracy=rules.cruxeval_scores.output.cruxeval_accuracy_parquet,
            outcomes=OUTCOMES,
        output:
            **table("cruxeval_ranking"),
        log:
            log_file("cruxeval_ranking"),
        benchmark:
            timing_file("cruxeval_ranking")
        localrule: True
        conda:
            ANALYSIS_ENV
        params:
            **stage_job("cruxeval_ranking"),
        shell:
            RUN_SCRIPT
