"""Print the API reference, from the docstrings: python docs/api.py > docs/api.md"""

import re
from pathlib import Path

import griffe
from griffe2md import render_object_docs

SECTIONS = {
    "Runs": "compare evaluate sweep report load plot check available Results SweepResults",
    "Pure functions": "train assess seed_key TrainedTeacher History Curves",
    "Advice": "pretrained advisor load_teacher Advisor explain Explanation",
    "Domains": "gymnax_domain brax_domain rejax_domain step_size_domain sampling_domain "
    "text_domain Process Behavior View Codebooks Trial Probe Domain Baseline LSTM",
    "Spaces of tasks": "TaskBox TaskGenerator Sampler Practice sampler_baseline",
    "Methods": "Method Settings TrainingSettings TeacherSettings Teacher TeacherState Transition "
    "Heuristic DQN Reward Outcome Units",
    "Observers": "Observer EpisodeState MiniState ActionObserver ValueObserver TaskObserver "
    "ScoreObserver SummaryObserver ParameterObserver TaskScoreObserver SuccessObserver "
    "TDErrorObserver",
    "Errors": "UsageError",
}
STYLE = {
    "heading_level": 3,
    "inherited_members": False,
    "members_order": "source",
    "show_bases": False,
    "show_if_no_docstring": False,
    "show_object_full_path": False,
    "show_root_full_path": False,
    "show_root_members_full_path": False,
    "summary": False,
}

root = Path(__file__).parents[1]
package = griffe.load("rteach", search_paths=[root], docstring_parser="google")
names = {name for each in SECTIONS.values() for name in each.split()}
assert names == set(package.exports) - {"__version__"}, names ^ set(package.exports)

print("# API reference\n\nEach name is importable from `rteach`. Shapes are in brackets.")
for title, section in SECTIONS.items():
    print(f"\n## {title}")
    for name in section.split():
        text = render_object_docs(package[name].final_target, STYLE, format_md=True)
        # Its links are for a site with a page for each type.
        print("\n" + re.sub(r"</?code>|\[([^\[\]]+)\]\(#[^)]*\)", r"\1", text).strip())
