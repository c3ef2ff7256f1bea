"""Arguments that run EduEval's suite on the sample data."""

# pytester unloads what a run imports, and NumPy's C modules can be loaded only once.
import rouge_score.rouge_scorer  # noqa: F401

from tests.support.project import SAMPLE

SUITE = "suites/test_edueval.py"
REPLIES = "replay:fixtures/replies/edueval.jsonl"
EDUEVAL = (SUITE, SAMPLE, f"--edueval-model={REPLIES}")
JUDGE = f"--edueval-judge={REPLIES}"
