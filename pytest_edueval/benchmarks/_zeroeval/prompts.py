"""ZeroEval's prompts. They ask for the same reply as upstream's, in other words."""

_REPLY = """\
Work it out step by step, then reply with one JSON object of this form:

```json
{
    "reasoning": "___",
    "answer": "___"
}
```

Put your working in "reasoning". """

OPEN = (
    "# Question\n\n{question}\n\n# Instructions\n\n"
    + _REPLY
    + 'In "answer", put the final result and nothing else.'
)
MULTIPLE_CHOICE = (
    "# Question\n\n{question}\n\n# Options\n\n{options}\n\n# Instructions\n\n"
    + _REPLY
    + 'In "answer", put the letter of the one correct option and nothing else.'
)
GRID = """\
# Example

Three houses stand in a row, numbered 1 to 3 from left to right. One person lives in each, and no \
two of them share a name or an instrument.
 - Names: `Ines`, `Kofi`, `Mei`
 - Instruments: `cello`, `drums`, `flute`

Clues:
1. Kofi lives in the third house.
2. The drummer lives directly left of Ines.
3. Ines does not play the cello.

```json
{
    "reasoning": "Clue 1 puts Kofi in house 3. By clue 2 Ines is not in house 1, so she is in \
house 2, and house 1 has Mei, the drummer. By clue 3 Ines plays the flute, which leaves the \
cello for Kofi.",
    "solution": {
        "House 1": {"Name": "Mei", "Instrument": "drums"},
        "House 2": {"Name": "Ines", "Instrument": "flute"},
        "House 3": {"Name": "Kofi", "Instrument": "cello"}
    }
}
```

# Puzzle

{question}

# Instructions

Solve the puzzle step by step, then reply with this JSON object, every blank filled in:

```json
{skeleton}
```"""
