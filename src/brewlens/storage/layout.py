"""Where each result lies, from the results folder. Light enough for the Snakefile."""

DEFAULT_FOLDER = "results"

EXAMPLES = "benchmark/{task}.parquet"
COUNTERFACTUALS = "counterfactuals/{task}.parquet"
FOLDS = "folds/{task}.parquet"
BASELINES = "baselines.parquet"
DOWNLOADED = "models/{model}.json"

#: This exists only for a task on which the model writes before its answer is read.
REASONING = "reasoning/{model}/{task}.parquet"
HIDDEN = "states/{model}/{task}/hidden.parquet"
OUTPUT = "lenses/{model}/{task}/output.parquet"
LOGIT_LENS = "lenses/{model}/{task}/logit_lens.parquet"
#: Any lens, by its name.
LENS = "lenses/{model}/{task}/{lens}.parquet"
#: A tuned lens's translators, and how well they fit, if the config asks for one.
TUNED_TRANSLATORS = "lenses/{model}/tuned_lens.safetensors"
TUNED_FIT = "lenses/{model}/tuned_lens_fit.parquet"
DECODED = "lenses/{model}/{task}/decoded.parquet"
CSD = "lenses/{model}/{task}/csd.parquet"
PROBE = "lenses/{model}/{task}/probe.parquet"
PROBE_WEIGHTS = "lenses/{model}/{task}/probe_weights.parquet"
PROBE_FITS = "lenses/{model}/{task}/probe_fits.parquet"
PROBE_TRAINING = "lenses/{model}/{task}/probe_training.parquet"

LABELS = "outcomes/{model}/{task}.parquet"
OUTCOMES = "outcomes.parquet"
STATISTICS = "statistics.parquet"
DETECTION = "detection.parquet"

#: An experiment has rows for every task. Those of an injection are also gathered over the tasks.
TASK_TRIALS = "causal/{model}/{task}/{experiment}.parquet"
TRIALS = "causal/{model}/{experiment}.parquet"
SPARSITY = "causal/{model}/{task}/sparsity.parquet"
#: The experiments on loops and their unrolled twins.
TWIN_GAPS = "causal/{model}/twin_gaps.parquet"
TRANSPLANT = "causal/{model}/transplant.parquet"
HANDOVER = "causal/{model}/handover.parquet"
#: All that the counterfactual pairs give for one model.
HANDOVER_FILES = {
    "pairs": HANDOVER,
    "map": "causal/{model}/handover_map.parquet",
    "heads": "causal/{model}/handover_heads.parquet",
    "twins": "causal/{model}/handover_twins.parquet",
}
CIRCUIT_EDGES = "causal/{model}/circuit_edges.parquet"
CIRCUIT_TRIALS = "causal/{model}/circuit_trials.parquet"

#: A task's rows with the variables that it declares, if any, and each model's results on them.
VARIABLE_ROWS = "variables/{task}.parquet"
VARIABLE_FILES = {
    "trials": "variables/{model}/{task}/trials.parquet",
    "effects": "variables/{model}/{task}/effects.parquet",
}

CRUXEVAL_DATA = "cruxeval/test.jsonl"
CRUXEVAL_ITEMS = "cruxeval/items.parquet"
CRUXEVAL_COMPLETIONS = "cruxeval/{model}/completions.parquet"
CRUXEVAL_ANSWERS = "cruxeval/answers.parquet"

#: A table has .csv and .html siblings, and a figure a .pdf.
TABLE = "tables/{name}.parquet"
FIGURE = "figures/{name}.png"
MODEL_FIGURE = "figures/{model}/{name}.png"
DELIVERED_AS = (".csv", ".html", ".parquet", ".pdf", ".png")

SUMMARY_TEXT = "summary.txt"
SUMMARY_PAGE = "summary.html"
EXPLORER = "explorer.html"
REPORT = "report.html"
#: The script that the tables' pages and the report share.
VIEWER = "viewer.js"
CONFIG = "config.json"

#: `job` is a rule's name and its wildcards, such as capture/MODEL/TASK.
LOG = "logs/{job}.log"
TIMING = "timings/{job}.tsv"
#: What a job's outputs were made from, named after the first of them.
RECORD = "records/{output}.json"
#: What the examples said before the target `upgrade` made them again, and what it then kept.
BEFORE_UPGRADE = "records/before_upgrade.json"
UPGRADE = "upgrade.txt"
#: The files that brewlens made here, one a line.
OWN_FILES = "records/files.txt"
#: Names the run that is writing here.
LOCK = ".brewlens-{run}.lock"
#: A table or figure that the config no longer asks for.
OUTDATED = "outdated/{path}"
#: Titles from the config. They are apart from the examples, so that an edit reruns no model.
TITLES = "titles.parquet"

#: In the working directory: the digests of models' files, so that each is read only once.
DIGEST_MEMO = ".snakemake/model-digests"
