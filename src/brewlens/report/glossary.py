"""The one glossary. The summary, the report and the explorer explain their terms from it.

`python -m brewlens.report.glossary > docs/glossary.md` writes the manual's copy.
"""

import re
from html import escape
from typing import NamedTuple


class Term(NamedTuple):
    name: str
    meaning: str
    #: A pattern of the term's other spellings, which Python and JavaScript read alike.
    also: str = ""

    @property
    def pattern(self) -> str:
        """Finds the term, or its plural, in prose and in a column's name such as `no_brewing`."""
        # A line may break inside a term.
        own = re.sub("[ -]", r"[\\s_-]", self.name)
        spellings = filter(None, [self.also.replace(" ", r"\s"), own])
        return f"(?<![a-z])(?:{'|'.join(spellings)})(?:e?s)?(?![a-z])"


_READING = (
    Term(
        "Hidden state",
        "The vector that one layer of the model puts out at the prompt's last token. Layers count "
        "from 0.",
        "state",
    ),
    Term("Depth", "A layer's number over the number of layers. In a task, how deep code nests."),
    Term("Answer set", "The answers that a task allows, such as the ten digits."),
    Term("Lens", "A way to read an answer from one layer's hidden state."),
    Term(
        "Probe",
        "A linear classifier that is trained on other samples' hidden states. It shows whether "
        "the answer is there to be read.",
    ),
    Term(
        "CSD",
        "Context-Stripped Decoding. A hidden state is put into a prompt that holds only the "
        "question, and the model's later layers run. For a set of answers, the prior is "
        "subtracted. It shows whether the model can use what the state holds.",
    ),
    Term(
        "CSD target",
        "The prompt that CSD puts a state into. By default it is the last line of the sample's.",
    ),
    Term("Prior", "The model's liking for some answers before it has seen the problem."),
    Term("Logit", "The model's score for a token, before scores are turned into probabilities."),
    Term("Logit lens", "A lens that applies the model's output layer straight to a hidden state."),
    Term(
        "Tuned lens",
        "The logit lens, after a linear map that was trained on plain text to foresee the last "
        "layer.",
    ),
    Term("Read-out", "A rule that picks an answer without seeing the true one.", "readout"),
    Term(
        "Residual class",
        "A probe's extra class, shown as (other), for answers outside the answer set.",
    ),
    Term("Entropy", "How unsure a lens is. It is 0 if one answer has all the probability."),
    Term(
        "Sparsity",
        "How far a few large entries dominate a state, from 0 to 1, by Hoyer's measure.",
        "hoyer",
    ),
    Term("Rank", "A place in an order, where 1 is best: a token's in the vocabulary, or a head's."),
)
_OUTCOMES = (
    Term(
        "FPCL",
        "First probe-correct layer: the first at which the probe gives a sample's true answer. "
        "One lucky layer can set it.",
    ),
    Term("FJC", "First joint-correct layer: the first at which the probe and CSD are both right."),
    Term(
        "Onset",
        "On a whole task, the first layer at which a lens beats its null. For one sample, the "
        "first at which it is right. Where there is no probe, CSD's onset stands in for FJC.",
    ),
    Term(
        "Brewing",
        "The layers in which a probe can read the answer but the model cannot yet use it. For one "
        "sample they run from FPCL to FJC.",
    ),
    Term("Brewing duration", "A sample's FJC less its FPCL.", "delta_brew"),
    Term(
        "Tail window",
        "The model's last layers, by default a quarter of them. The tail confidence is CSD's "
        "highest mean probability for one answer there.",
        "tail",
    ),
    Term(
        "Outcome",
        "How a sample ends: Resolved, Overprocessed, Misresolved, Unresolved or No brewing.",
    ),
    Term("Resolved", "The sample has an FJC, and the model's output is right."),
    Term(
        "Overprocessed",
        "The sample has an FJC, but the model's output is wrong. The answer need not have been "
        "lost: a prior may outvote it.",
    ),
    Term("Misresolved", "The sample has no FJC, and CSD is sure of one answer in the tail window."),
    Term("Unresolved", "The sample has no FJC, and CSD is sure of no answer in the tail window."),
    Term("No brewing", "The probe gives the sample's true answer at no layer."),
    Term(
        "ρ",
        "Rho, a score that guesses Resolved without the true answer. It is high if CSD is sure in "
        "the tail window and the probe agrees.",
        "rho",
    ),
    Term(
        "μ",
        "Mu, a score that guesses Misresolved without the true answer. It is high if CSD is sure "
        "in the tail window and the probe disagrees.",
        "mu",
    ),
    Term(
        "ω",
        "Omega, a score that guesses Overprocessed without the true answer. It is high if CSD has "
        "grown surer and the probe agrees.",
        "omega",
    ),
    Term(
        "ŝ",
        "S-hat, a score that guesses No brewing without the true answer. It is low if CSD never "
        "grows much surer from one layer to the next.",
        "s_hat",
    ),
)
_EVIDENCE = (
    Term(
        "Verdict",
        "What a run says of one claim about one model on one task: supported, not supported or "
        "cannot tell.",
    ),
    Term(
        "Degenerate",
        "A model and task whose numbers mean nothing however they fall, as when the model only "
        "guesses. They support no claim.",
    ),
    Term(
        "Null",
        "What chance alone gives: the same number, computed after the true answers are shuffled "
        "among similar samples.",
        "permuted answer|answers permuted",
    ),
    Term("Excess", "A value less its null."),
    Term(
        "Control",
        "What a number has to beat before it means anything: a null, a sham or a simple guess.",
    ),
    Term(
        "Interval",
        "The range, from low to high, in which the true value probably lies.",
        "ci|(?<=_)(?:low|high)",
    ),
    Term(
        "Copying",
        "A guess that repeats an answer from the prompt, such as the first or the last. A model is "
        "judged on the prompts where that fails.",
    ),
    Term("Pooled", "Computed on the samples of all tasks or models together."),
    Term("Base model", "The model from which another was trained further."),
    Term(
        "N-gram baseline",
        "A classifier that sees only runs of words in the prompt, and no model. It shows what the "
        "text gives away.",
        "n-?gram",
    ),
    Term("Dimension", "One way in which a task's programs differ, such as their number of steps."),
    Term("Configuration", "One combination of levels, with one for each dimension."),
    Term(
        "Program",
        "A sample's code, apart from its names. Samples that share one are not independent, so "
        "intervals resample whole programs.",
    ),
    Term("Fold", "One part of the samples, which is scored by what was fitted on the other parts."),
    Term(
        "AUC",
        "How often a score ranks a sample of one class above a sample of the other. Chance is "
        "0.5. A pooled AUC ranks the samples of all tasks together; a mean AUC averages tasks.",
    ),
    Term("F1", "A score from 0 to 1 that is high if a guess has few misses and few false alarms."),
)
_EXPERIMENTS = (
    Term("Patching", "Putting a state from one prompt's run into another's."),
    Term(
        "Skipping",
        "Putting the state at FJC into a later layer, to pass over the layers that may spoil it.",
    ),
    Term(
        "Re-injection",
        "Putting the state at FPCL into a late layer, to give the model a second look at it.",
        "reinjection|re-injecting",
    ),
    Term("Ablation", "Removing a part of what attention or an MLP puts out, to see what is lost."),
    Term("Transplant", "Giving an unrolled loop the MLP output that the loop itself had."),
    Term("FJC+2", "Two layers after the sample's FJC.", r"FJC[+−-]\d+"),
    Term(
        "L-4",
        "Four below the number of layers, L: layer 26 in a model of 30. L-1 is the last layer.",
        r"L[−-]\d+",
    ),
    Term(
        "Blend",
        "An edit that mixes two states. A blend of 0.3 (α) is 30% of the new state and 70% of the "
        "one that was there.",
    ),
    Term(
        "Norm match",
        "An edit that replaces a state by another, scaled to the length of the one that was there.",
    ),
    Term(
        "Sham",
        "A control edit that resembles the real one but should not work. An edit has an effect "
        "only as far as it beats all of its shams.",
    ),
    Term("Arm", "One version of an experiment: the real edit, called the treatment, or a sham."),
    Term(
        "Decoding",
        "How the output is picked: the best token of the answer set, or of the whole vocabulary.",
    ),
    Term("Donor", "A sample with another answer, whose state a sham uses instead of the real one."),
    Term(
        "Scaling only",
        "The sham for a blend: the old state shrinks as in the blend, and nothing is added.",
        "scale_only|scaling alone",
    ),
    Term(
        "Selection",
        "A sham that repeats the whole experiment for a false answer. It shows what is gained "
        "just by picking a layer where a lens gives the answer.",
        "false answer",
    ),
    Term("Late segment", "The last layers of the model, from the depth causal.late_depth on."),
    Term(
        "Crossover",
        "The layer from which the logit lens prefers the model's wrong answer to the true one, up "
        "to the end.",
    ),
    Term("Culprit", "Attention or the MLP, whichever helps the wrong answer more at a crossover."),
    Term("Attention", "The part of a layer that brings a token information from earlier tokens."),
    Term("MLP", "The part of a layer that works on each token alone, after attention."),
    Term("Head", 'One of the parts of a layer\'s attention. "23.0" is head 0 of layer 23.'),
    Term(
        "Counterfactual",
        "The same prompt with one change that alters the answer, such as another number.",
    ),
    Term(
        "Twin",
        "A prompt that differs from another in one way: its counterfactual, or the same loop "
        "unrolled.",
    ),
    Term("Literal", "A value that is written out in a program, such as the 3 in x = 3."),
    Term(
        "Shift",
        "How far a counterfactual moves the model from the old answer to the new one, in logits.",
    ),
    Term("Noise", "The size of shift that changes which leave the answer alone can reach."),
    Term(
        "Effect",
        "In a finding, the lead over the control. In a patching map, how far one patch brings the "
        "counterfactual's run back to the prompt's answer: 0 is not at all, and 1 is all the way.",
    ),
    Term(
        "Hand-over",
        "The layer from which the last token carries a counterfactual's change: patching it there "
        "or later has an effect of at least a half.",
        "handover",
    ),
)
_PARTS = (
    Term(
        "Circuit",
        "A few edges that do a task while all others see the counterfactual.",
    ),
    Term(
        "Edge",
        "The connection from one part of the model, such as a head or an MLP, to a later one.",
    ),
    Term(
        "Faithfulness",
        "How much of the model's shift a circuit gives alone: 0 is none, and 1 is all of it.",
    ),
    Term(
        "Variable",
        "Something about a prompt that the model may work out on its way to the answer, such as "
        "the country of a city.",
    ),
    Term("Role", "A named token that every prompt has, such as its city or its last token."),
    Term("Reasoning", "Text that a model writes before its answer is read."),
)
TASKS = (
    Term("CUE-Bench", "The paper's six tasks: short Python programs whose result is a digit."),
    Term("Value Tracking", "A digit is passed unchanged through functions, containers or methods."),
    Term("Computing", "The result takes two to four steps of arithmetic."),
    Term("Conditional", "The result depends on which branches of if statements are taken."),
    Term("Function Call", "A value goes through nested calls, each of which changes it a little."),
    Term("Loop", "The result builds up over two to four turns of a loop."),
    Term("Loop-unrolled", "The programs of Loop, with each turn written out."),
    Term("Composed", "A value is passed along, and then decides an if statement."),
    Term("CRUXEval-O", "A public test of predicting what short Python functions return."),
)
SECTIONS = {
    "Reading a layer": _READING,
    "What happens to one sample": _OUTCOMES,
    "Evidence": _EVIDENCE,
    "Experiments": _EXPERIMENTS,
    "Circuits, variables and reasoning": _PARTS,
    "The built-in tasks": TASKS,
}
TERMS = [term for terms in SECTIONS.values() for term in terms]
#: Where two terms start at one place, as "CSD target" and "CSD" do, the longer one is meant.
_LONGEST_FIRST = sorted(TERMS, key=lambda term: -len(term.name))
_ANY_TERM = "|".join(f"({term.pattern})" for term in _LONGEST_FIRST)


class Explainer:
    """Marks the first use of each term on a page, so that pointing at it shows its meaning."""

    def __init__(self) -> None:
        self.used: list[Term] = []

    def __call__(self, text: str) -> str:
        """`text` as HTML."""
        html, done = "", 0
        for found in re.finditer(_ANY_TERM, text, re.IGNORECASE):
            if (term := _LONGEST_FIRST[(found.lastindex or 0) - 1]) not in self.used:
                self.used.append(term)
                html += escape(text[done : found.start()])
                html += f'<abbr title="{escape(term.meaning)}">{escape(found[0])}</abbr>'
                done = found.end()
        return html + escape(text[done:])


def for_scripts() -> dict[str, object]:
    """What `explainTerms` in viewer/common.js takes. Group i of the pattern finds term i."""
    return {"pattern": _ANY_TERM, "terms": [term[:2] for term in _LONGEST_FIRST]}


def markdown() -> str:
    """The text of docs/glossary.md."""
    lines = ["# Glossary", "", "<!-- Written by `python -m brewlens.report.glossary`. -->"]
    for title, terms in SECTIONS.items():
        lines += ["", f"## {title}"]
        lines += [f"\n**{term.name}.** {term.meaning}" for term in terms]
    return "\n".join(lines)


if __name__ == "__main__":
    print(markdown())
