name: edueval

on:
  pull_request:
  push:
    branches: [main]

permissions:
  contents: read

jobs:
  gates:
    runs-on: ubuntu-latest
    env:
      # These are sample replies. For your own model, such as python:app:answer or openai:NAME,
      # also install your project or the engine's extra below.
      MODEL: replay:fixtures/replies.jsonl
    steps:
      - uses: actions/checkout@v7
      - uses: actions/setup-python@v7
        with:
          python-version: "3.12"
      - run: pip install -r requirements.txt  # with pytest-edueval, pinned
      # The gates are in pyproject.toml. One that is skipped, or sees only some items, fails.
      - run: >-
          pytest suites/test_mmlu.py --edueval-model="$MODEL" --edueval-require-complete
          --edueval-out=edueval-run --edueval-html=edueval-run/report.html
      - uses: actions/upload-artifact@v7
        if: ${{ !cancelled() }}
        with:
          name: edueval-run
          path: edueval-run
