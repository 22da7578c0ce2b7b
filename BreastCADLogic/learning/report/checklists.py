"""The items of TRIPOD+AI (Collins 2024) and CLEAR (Kocak 2023), with what a run can say to each.

The topics are paraphrases. After each stand the subjects of the statements that answer it; `+` marks an
item that the author must complete, and TRIPOD+AI's items for one kind of study alone start with its letter.
"""

from ..validation.metrics import Metrics
from .tables import Rows

_TRIPOD = """
1 Title names the kind of study, the patients and the outcome
2 Abstract
3a Clinical background and existing models
3b Intended patients, use and users
3c Known inequalities in health
4 Aims
5a Sources of the data: development +
5b Dates of collection
6a Setting and centres
6b Who was eligible: exclusions +
6c Treatments received
7 Preparation and checking of the data: views exclusions +
8a How benign and malignant were established
8b Who judged the outcome
8c Blinding of the outcome
D 9a Choice of candidate predictors: predictors +
9b How predictors were measured: software covariates +
9c Who drew the outlines or made the findings
10 Why the study has this size: participants +
11 Missing data: missing exclusions
D 12a How the data were divided: validation test
D 12b Treatment of predictors: classifier
D 12c Model, tuning and internal validation: classifier pretrained departures validation
12d Handling of differences between centres: subgroups +
12e Measures of performance and comparisons: measures uncertainty readers
E 12f Updating of the model: updating
E 12g How predictions were computed: predictions
13 Class imbalance: imbalance
14 Fairness: subgroups +
D 15 What the model outputs: output
16 Differences between development and evaluation data: development test +
17 Ethical approval and consent
18a Funding
18b Conflicts of interest
18c Study protocol
18d Registration
18e Availability of the data
18f Availability of the code: software +
19 Involvement of patients and the public
20a Flow of participants: participants exclusions flow
20b Their characteristics: characteristics +
E 20c Comparison with the development data: development +
21 Numbers in each analysis: participants test
D 22 The full model: model_file +
23a Performance with intervals, also in subgroups: performance comparisons test subgroups
23b Results on differences between centres: subgroups +
E 24 Results of updating: updating
25 Interpretation
26 Limitations
D 27a Poor or missing input in use: unusable
D 27b What users must do and know
27c Next steps
"""
_CLEAR = """
1 Title names the radiomic method
2 Abstract
3 Keywords
4 Background
5 Why radiomics
6 Aims
7 Reporting guidelines followed
8 Ethics
9 Why the study has this size: participants +
10 Prospective or retrospective
11 Who was eligible: exclusions +
12 Diagram of the technical steps
13 Source of the data: development +
14 Earlier use of the same data
15 How the data were divided: validation test
16 Imaging protocol: characteristics +
17 Predictors that are not radiomic: covariates
18 Reference standard
19 How lesions were outlined
20 Who outlined them
21 Processing of the images: software +
22 Resampling: software +
23 Grey levels: software +
24 Original or filtered images: software +
25 Software for the features: software
26 Classes of features: feature_statistics +
27 Number of features: predictors predictions
28 Remaining settings: software
29 Missing data: missing exclusions
30 Class imbalance: imbalance
31 Reliability of the outlines: agreement
32 Scaling of features: classifier validation
33 Reduction of features: classifier predictors
34 Algorithm: classifier pretrained departures
35 Training and tuning: classifier validation
36 Confounders: confounders subgroups +
37 Choice of the final model: selection
38 Internal or external testing: validation predictions test
39 Measures of performance: measures
40 Uncertainty: uncertainty
41 Tests between models: uncertainty
42 Methods of comparison with clinical and combined models: readers covariates
43 Interpretability: feature_statistics +
44 Characteristics of the patients: characteristics +
45 Flow of participants: exclusions flow
46 Statistics of the features: feature_statistics agreement
47 Performance: performance test
48 Results against clinical and combined models: comparisons
49 Main findings
50 Earlier work
51 Meaning for practice
52 Strengths and limitations
53 Sharing of images and outlines
54 Sharing of feature tables
55 Sharing of processing settings: software +
56 Sharing of modelling code
57 Sharing of the model: model_file +
58 Sharing of a system ready for use
"""


def checklists(validation: Metrics) -> dict[str, Rows]:
    kind, statements = "D" if "protocol" in validation else "E", validation["statements"]
    return {
        name: [_row(line, kind, statements) for line in items.strip().splitlines()]
        for name, items in (("tripod_ai", _TRIPOD), ("clear", _CLEAR))
    }


def _row(line: str, kind: str, statements: dict[str, str]) -> dict[str, str]:
    only_for = line[0] if line[0] in "DE" else kind
    item, _, rest = line.removeprefix(f"{only_for} ").partition(" ")
    topic, _, subjects = rest.partition(": ")
    answer = " ".join(statements[subject] for subject in subjects.split() if subject in statements)
    status = "the author's" if not answer else "the author's to complete" if "+" in subjects else "answered"
    if only_for != kind:
        answer, status = "", "does not apply"
    return {"Item": item, "Topic": topic, "Status": status, "From this run": answer}
