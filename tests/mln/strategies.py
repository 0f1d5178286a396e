"""Small random programs, as text, and instances for them."""

from itertools import product
from random import Random

from hypothesis import strategies as st

from jointie.mln.instance import Instance
from jointie.mln.language.parser import parse_program

DECLARATIONS = """
*F(item)
*G(item, item)
*W(item, float_)
P(item)
R(item, item)
L(item, label!)
"""
ITEMS, LABELS = ("A", "B", "C"), ("X", "Y")
WEIGHTS = (-1.5, -0.4, 0.3, 1, 2.5)
DEFINITIONS = (
    "G(x, z) :- G(x, y), G(y, z).",
    "F(x) :- G(x, x).",
    "P(x) := G(x, y), !F(y).",
    "R(x, z) := R(x, y), R(y, z).",
    "P(x) := R(x, x).",
    "R(x, A) := F(x), x != A.",
    "#scale P 0.5",
)


def atom(random, names):
    def item():
        return random.choice([*names, *names, *names, "A", "B"])

    shapes = ["F({})", "G({}, {})", "P({})", "P({})", "R({}, {})", "R({}, {})", "L({}, X)"]
    return random.choice(shapes).format(item(), item())


def literal(random, names):
    return random.choice(["", "!"]) + atom(random, names)


def formula(random, names, depth):
    shape = random.choice(
        ["literal", "v", "v", "=>", "=>", "^", "<=>", "!", "EXIST", "COUNT", "!="]
    )
    if not depth or shape == "literal":
        return literal(random, names)
    if shape == "!":
        return f"!({formula(random, names, depth - 1)})"
    if shape == "!=":
        one, other = random.choice(names), random.choice(names)
        return f"(R({one}, {other}) {random.choice('v^')} {one} != {other})"
    if shape not in ("EXIST", "COUNT"):
        return f"({formula(random, names, depth - 1)} {shape} {formula(random, names, depth - 1)})"
    new, old = random.choice(["z", "z", "u", names[0]]), random.choice(names)
    inner = [*names, new, new]
    first = random.choice(["P({1})", "R({0}, {1})", "!R({1}, {0})", "G({0}, {1})", "!G({0}, {1})"])
    first = first.format(old, new)
    if shape == "EXIST":
        connective = random.choice(["v", "=>", "^"])
        return f"(EXIST {new} {first} {connective} {formula(random, inner, depth - 1)})"
    parts = [first, *(literal(random, inner) for _ in range(random.randint(0, 1)))]
    comparison = random.choice(["<=", ">=", "="])
    return f"COUNT({new}: {', '.join(parts)}) {comparison} {random.randint(0, 2)}"


def rules(random):
    text = formula(random, ["x", "y"], random.choice([1, 1, 2, 2, 3]))
    match random.choice(["hard", "hard", "soft", "soft", "soft", "table", "family"]):
        case "hard":
            return [f"{text}."]
        case "soft":
            return [f"{random.choice(WEIGHTS)} {text}"]
        case "table":
            return [f"w: W(x, w) => {text}"]
    return [
        f"{random.choice([0.5, 2])} R(x, {one}) v {text} v L({other}, Y)"
        for one, other in product("AB", "BC")
    ]


def program_text(random):
    lines = [line for line in DEFINITIONS if random.random() < 0.15]
    lines += [line for _ in range(random.randint(1, 3)) for line in rules(random)]
    return DECLARATIONS + "\n".join(lines)


def instance(random, candidates=6):
    pairs = list(product(ITEMS, ITEMS))
    atoms = [("P", (item,)) for item in ITEMS] + [("R", pair) for pair in pairs]
    atoms += [("L", pair) for pair in product(ITEMS[:2], LABELS)] * 2
    scores = {}
    for name, row in dict.fromkeys(random.sample(atoms, random.randint(0, candidates))):
        scores.setdefault(name, []).append((*row, random.randint(-20, 20) / 10))
    facts = {
        "F": [(item,) for item in ITEMS if random.random() < 0.5],
        "G": random.choices(pairs, k=random.randint(0, 4)),
        "W": [(item, random.choice(WEIGHTS)) for item in ITEMS if random.random() < 0.7],
    }
    for name, row in random.sample(atoms, random.choice([0, 0, 1, 3])):
        facts.setdefault(name, []).append(row)
    return Instance(scores, facts, id=f"i{random.randrange(1000)}")


def case(seed, instances=1):
    """A program, and a list of instances."""
    random = Random(seed)
    return parse_program(program_text(random)), [instance(random) for _ in range(instances)]


def cases(instances=1):
    return st.builds(case, st.integers(0, 2**32), st.just(instances))


# Programs over numbers: offsets, optional keys, sums, limits from the data and shared facts.

NUMERIC_DECLARATIONS = """
*Size(item, amount)
*Cap(item, bound)
*Near(item, item)
*Guest(visitor)
P(item)
R(item, item)
T(item, label{mark})
"""
NUMERIC_STATEMENTS = (
    "Near(1, 2).",
    "Near(2, 0). Near(3, 3).",
    "Size(1, 7).",
    "Near(x + 1, y) :- Near(x, y).",
    "Near(x, y) :- Near(y + 1, x).",
    "P(x - 1) := Near(x, y).",
    "1.5 Guest(g) => P(g)",
    "0.5 Guest(g) v P(g + 1)",
)
POSITIONS = (0, 1, 2, 4)
SIZES = (-1300, -70, -3, -1, 0, 1, 2, 3, 64, 190, 4321)
BOUNDS = (-71, -1, 0, 1, 1.5, 2, 3, 66, 193, 4321)
SIGNS = ("<=", "<=", ">=", "=", "<", ">", "!=")


def shifted_literal(random, names):
    def item():
        name = random.choice(names)
        return random.choice([name, name, f"{name} + 1", f"{name} - 1", f"{name} + 2", "1"])

    shape = random.choice(["P({})", "P({})", "R({}, {})", "T({}, X)", "T({}, Y)", "Near({}, {})"])
    return random.choice(["", "", "!"]) + shape.format(item(), item())


def count(random):
    first = random.choice(["P(s)", "P(s)", "!P(s)", "R(x, s)", "T(s, X)", "P(s + 1)", "T(s, l)"])
    parts = ", ".join([first, shifted_literal(random, "ssx")][: random.choice([1, 1, 2])])
    if random.random() < 0.5:
        return f"SUM(n: {parts}, Size(s, n))"
    return f"COUNT({'s, l' if 'l)' in first else 's'}: {parts})"


def comparison(random):
    left, sign = count(random), random.choice(SIGNS)
    shape = random.choice(["number", "number", "data", "data", "count", "count", "linear"])
    if shape == "number":
        return f"{left} {sign} {random.choice(BOUNDS if 'SUM' in left else (1, 2))}"
    if shape == "data":
        return f"(Cap(x, k) => {left} {sign} {random.choice(['k', 'k', 'k / 2 + 1'])})"
    if shape == "count":
        return f"{left} {sign} {count(random)}"
    return f"(1 - {left} * 3 {sign} 2 * ({count(random)} - 1))"


def numeric_formula(random, depth):
    if not depth:
        return comparison(random) if random.random() < 0.5 else shifted_literal(random, "xxy")
    parts = [numeric_formula(random, random.randrange(depth)) for _ in range(2)]
    return f"({parts[0]} {random.choice(['v', '=>', '=>', '^', '<=>'])} {parts[1]})"


def numeric_program_text(random):
    lines = [line for line in NUMERIC_STATEMENTS if random.random() < 0.15]
    for _ in range(random.randint(1, 2)):
        text = numeric_formula(random, random.choice([0, 1, 1, 2]))
        lines.append(f"{text}." if random.random() < 0.4 else f"{random.choice(WEIGHTS)} {text}")
    return NUMERIC_DECLARATIONS.format(mark=random.choice("??!")) + "\n".join(lines)


def numeric_instance(random, candidates=6):
    pairs = list(product(POSITIONS[:3], repeat=2))
    atoms = [("P", (item,)) for item in POSITIONS] * 4 + [("R", pair) for pair in pairs]
    atoms += [("T", pair) for pair in product(POSITIONS[:2], LABELS)] * 2
    scores = {}
    for name, row in dict.fromkeys(random.sample(atoms, random.randint(3, candidates + 1))):
        scores.setdefault(name, []).append((*row, random.randint(-20, 20) / 10))
    facts = {
        "Size": [(item, random.choice(SIZES)) for item in random.choices(POSITIONS, k=4)],
        "Cap": [(item, random.choice(BOUNDS)) for item in POSITIONS if random.random() < 0.5],
        "Near": random.choices(pairs, k=random.choice([0, 0, 3])),
        "Guest": random.choices([(1,), (3,), (9,)], k=random.randint(0, 2)),
    }
    for name, row in random.sample(atoms, random.choice([0, 0, 1, 2])):
        facts.setdefault(name, []).append(row)
    return Instance(scores, facts, id=f"i{random.randrange(1000)}")


def numeric_case(seed, instances=1):
    random = Random(seed)
    program = parse_program(numeric_program_text(random))
    return program, [numeric_instance(random) for _ in range(instances)]
