"""Twelve explained exemplars, from kindergarten to high school.

They are model-written, and paraphrase the standards, so that they suit any copy of the tree.
"""

from dataclasses import dataclass

from pytest_edueval.benchmarks._mathfish.draws import sample, shuffled
from pytest_edueval.benchmarks._mathfish.shots import Exemplar, Solved

_COUNTING = "Counting & Cardinality"
_ALGEBRA = "Operations & Algebra"
_BASE_TEN = "Number & Operations in Base Ten"
_MEASURES = "Measurement & Data"
_GEOMETRY = "Geometry"
_FRACTIONS = "Number & Operations - Fractions"
_RATIOS = "Ratios & Proportional Relationships"
_NUMBERS = "Number Systems and Quantity"
_CHANCE = "Statistics & Probability"
_FUNCTIONS = "Functions"
_MODELING = "Modeling"
_TOPICS = (_COUNTING, _ALGEBRA, _BASE_TEN, _MEASURES, _GEOMETRY, _RATIOS, _CHANCE)


@dataclass(frozen=True)
class _Sample:
    grade: str
    text: str
    topics: tuple[str, ...]
    skill: str
    other_skills: tuple[str, str]
    gist: str
    """What students do, as the end of a sentence."""
    met: tuple[str, str]
    missed: tuple[str, str]
    """A standard that it meets and a nearby one that it does not, each with the reason."""


# fmt: off
_SAMPLES = (
    _Sample(
        "K", "Put 6 red buttons in one row and 8 blue buttons in another. Match them up. "
        "Which row has more?",
        (_COUNTING,), "Compare numbers and groups.",
        ("Say the counting words in order.", "Count a group to tell how many it has."),
        "compare two small groups by matching their objects",
        ("Tell which of two groups has more, by matching or counting.",
         "Students pair off two groups of buttons to find the larger."),
        ("Count to 100, by ones and by tens.",
         "No count goes past 8, and nothing is counted by tens."),
    ),
    _Sample(
        "1", "Nine ducks are on a pond. Some more land, and now there are 14. How many landed? "
        "Write an equation with a box for the missing number.",
        (_ALGEBRA,), "Solve story problems by adding and subtracting.",
        ("Work with equal groups to prepare for multiplying.", "Make and describe patterns."),
        "find the missing addend in a story",
        ("Solve adding and subtracting stories within 20, with the unknown in any position.",
         "It is an adding story within 20 in which the change is unknown."),
        ("Solve stories that add three numbers whose sum is at most 20.",
         "The story has only two addends."),
    ),
    _Sample(
        "2", "Write <, > or = between 407 and 470. Use their digits to say how you know.",
        (_BASE_TEN,), "Understand what the digits of a number stand for.",
        ("Use place value to add and subtract.", "Calculate with decimals."),
        "compare whole numbers by the values of their digits",
        ("Compare two three-digit numbers by place value, and record it with <, > or =.",
         "Students compare three-digit numbers place by place, and write the symbol."),
        ("Add and subtract within 1,000, using place value.",
         "The numbers are compared, but never added or subtracted."),
    ),
    _Sample(
        "3", "A patio is 7 tiles long and 4 tiles wide. Each tile is one square foot. Draw the "
        "tiles, and write a multiplication that gives the area.",
        (_MEASURES,), "Understand area, and connect it with multiplying.",
        ("Tell perimeter from area, and find perimeters.", "Show data in graphs."),
        "measure a rectangle's area by tiling it and multiplying",
        ("Find a rectangle's area by tiling, and show that multiplying its sides gives the same.",
         "Students tile a rectangle, and then write its area as a product."),
        ("Solve problems about the perimeters of polygons.",
         "It asks for the space that the patio covers, not the distance around it."),
    ),
    _Sample(
        "4", "Each bow takes 2/5 of a metre of ribbon. How much ribbon do 6 bows take? Draw a "
        "picture to show why.",
        (_FRACTIONS,), "Build fractions from unit fractions, by adding and multiplying.",
        ("Find equivalent fractions, and put fractions in order.", "Write fractions as decimals."),
        "take a whole number of copies of a fraction",
        ("Multiply a fraction by a whole number, in stories and with pictures.",
         "Students find 6 times 2/5 in a story, and draw it."),
        ("Compare fractions whose numerators and denominators differ.",
         "There is one fraction, and nothing is compared."),
    ),
    _Sample(
        "5", "Plot (1, 2), (5, 2) and (5, 6) on a grid. Where must a fourth point go to make a "
        "square? Say what each of its coordinates means.",
        (_GEOMETRY,), "Graph points on the coordinate plane to solve problems.",
        ("Sort shapes into families by their properties.", "Draw and name lines and angles."),
        "plot points by their coordinates to complete a figure",
        ("Graph points in the first quadrant, and interpret their coordinates.",
         "Students plot first-quadrant points, and explain a pair of coordinates."),
        ("Arrange plane figures in a hierarchy by their properties.",
         "A square appears, but it is not related to other kinds of figure."),
    ),
    _Sample(
        "6", "A printer makes 84 pages in 6 minutes. How many pages is that each minute? How long "
        "will 210 pages take?",
        (_RATIOS,), "Understand ratios and rates, and reason with them.",
        ("Test whether a relationship is proportional.", "Solve problems of percent change."),
        "find a unit rate and use it",
        ("Use unit rates to solve problems, such as those about price or steady speed.",
         "Students find the pages in one minute, and use that rate to find a time."),
        ("Find a percent of a quantity, as a rate per 100.",
         "The rate is per minute, and no percent is involved."),
    ),
    _Sample(
        "7", "At midnight it was -7.5 degrees, and by noon it was 4 degrees. Show the change on a "
        "number line, and write it as a subtraction.",
        (_NUMBERS,), "Extend the four operations to negative numbers.",
        ("Find common factors and multiples.", "Approximate irrational numbers."),
        "subtract signed numbers to find a change",
        ("Add and subtract rational numbers, and show this on a number line.",
         "Students subtract a negative decimal, and show it on a number line."),
        ("Multiply and divide rational numbers, with the rules for signs.",
         "The numbers are signed, but only subtraction is needed."),
    ),
    _Sample(
        "8", "A candle is 20 cm tall after burning for 1 hour, and 14 cm after 3 hours. It burns "
        "steadily. Write its height as a function of time, and say what each number in it means.",
        (_FUNCTIONS,), "Use functions to describe how quantities are related.",
        ("Define functions, and compare them.", "Build new functions from old ones."),
        "write a linear function for a situation and interpret it",
        ("Build a linear function from two points, and interpret its rate and starting value.",
         "Students get the slope and intercept from two readings, and explain both."),
        ("Compare two functions that are given in different forms.",
         "There is only one function."),
    ),
    _Sample(
        "HS_0", "Solve x^2 - 6x + 4 = 0 by completing the square. Check your solutions with the "
        "quadratic formula.",
        (_ALGEBRA,), "Solve equations in one variable.",
        ("Solve systems of equations.", "Add, subtract and multiply polynomials."),
        "solve one quadratic equation in two ways",
        ("Solve quadratic equations by completing the square, by formula or by factoring.",
         "Students complete the square, and also apply the formula."),
        ("Solve a system of one linear and one quadratic equation.",
         "There is a single equation, so there is no system."),
    ),
    _Sample(
        "HS_1", "A grain silo is roughly a cylinder 12 m tall and 5 m across, with a half sphere "
        "on top. Estimate how much it holds, and state what you assumed.",
        (_GEOMETRY, _MODELING), "Use geometry to model real objects.",
        ("Prove theorems about triangles.", "Describe conic sections by equations."),
        "stand simple solids in for a real object, and judge the result",
        ("Describe real objects by geometric shapes and their measures.",
         "Students treat a silo as two solids, in order to estimate its volume."),
        ("Give an informal argument for the volume formula of a cylinder.",
         "The formula is used, but students are not asked why it holds."),
    ),
    _Sample(
        "HS_2", "Of 80 students, 30 play an instrument, and 12 of those also sing. One player is "
        "picked at random. What is the chance that this student sings? Say what it means.",
        (_CHANCE,), "Use the rules of probability to find the chances of compound events.",
        ("Summarise data on one variable.", "Judge the design of surveys and experiments."),
        "work out a conditional probability from counts",
        ("Find the probability of A given B as the share of B's outcomes that are also in A.",
         "Students take the singers as a share of the players alone, and interpret it."),
        ("Use permutations and combinations to find probabilities.",
         "All the counts are given, so nothing has to be arranged or chosen."),
    ),
)
# fmt: on


def built_in_exemplars(verifying: bool) -> list[Exemplar]:
    """For verification, each comes in two versions: one answered yes, and one no."""
    return [
        Exemplar(f"exemplar_{each.grade}", each.grade, each.text, solved)
        for each in _SAMPLES
        for solved in (_verdicts(each) if verifying else [_picks(each)])
    ]


def _verdicts(each: _Sample) -> list[dict[str, Solved]]:
    versions = {"yes": each.met, "no": each.missed}
    return [{"standard": Solved((text,), said, why)} for said, (text, why) in versions.items()]


def _picks(each: _Sample) -> dict[str, Solved]:
    def solved(right: tuple[str, ...], wrong: list[str], why: str) -> Solved:
        options = tuple(shuffled([*right, *wrong], (each.grade, len(wrong))))
        return Solved(options, tuple(sorted(map(options.index, right))), why)

    others = sample([topic for topic in _TOPICS if topic not in each.topics], 3, (each.grade,))
    gist = f"Students {each.gist}."
    return {
        "domain": solved(each.topics, others, gist),
        "cluster": solved((each.skill,), list(each.other_skills), gist),
        "standard": solved((each.met[0],), [each.missed[0]], f"{each.met[1]} {each.missed[1]}"),
    }
