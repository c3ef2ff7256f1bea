"""Arguments that run EduEval's suite on the sample data."""

from tests.support.project import SAMPLE

SUITE = "suites/test_edueval.py"
REPLIES = "replay:fixtures/replies/edueval.jsonl"
EDUEVAL = (SUITE, SAMPLE, f"--edueval-model={REPLIES}")
JUDGE = f"--edueval-judge={REPLIES}"
