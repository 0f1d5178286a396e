"""Makes the synthetic sample corpus from templates that a language model wrote.

``python -m tests.jointie.tasks.emotion_cause.stories`` writes it into the package.

A story has one or two episodes, each an emotion with its cause, among clauses that mislead:
events that move nobody, moods with no cause, denied feelings, and emotion words that are about
something else. Some emotions show only in a gesture, which elsewhere means nothing.
"""

import random

from jointie.tasks.emotion_cause import TASK
from jointie.tasks.emotion_cause.document import Clause, Document

SIZES = {"train": 480, "valid": 160, "test": 240}


def options(text):
    return [" ".join(option.split()) for option in text.split("|")]


NAMES = options("Ana|Bilal|Chen|Dara|Eli|Farah|Goran|Hana|Ivo|Jun|Kofi|Lena|Mateo|Nia|Omar|Priya")
SLOTS = {
    "kin": options("sister|brother|niece|cousin|neighbour|grandfather|daughter|godmother"),
    "thing": options("bicycle|violin|camera|ring|notebook|van|radio|coat|laptop|boat"),
    "place": options("market|harbour|clinic|library|bakery|station|school|orchard|workshop"),
    "body": options("council|landlord|bank|committee|insurer|manager|coach|airline"),
    "time": options("on Monday|last spring|that evening|before dawn|in June|after lunch|at noon"),
}
FEELINGS = {
    "happiness": options("happy|delighted|overjoyed|glad|thrilled|proud|relieved|cheerful|elated"),
    "sadness": options("sad|heartbroken|miserable|gloomy|downcast|tearful|crushed|forlorn"),
    "anger": options("angry|furious|outraged|annoyed|livid|indignant|cross|irate"),
    "fear": options("afraid|terrified|anxious|worried|uneasy|frightened|nervous|alarmed"),
    "surprise": options("surprised|astonished|amazed|stunned|startled|speechless|baffled"),
    "disgust": options("disgusted|revolted|appalled|sickened|queasy|repelled"),
}
EVENTS = {
    "happiness": options(
        """the {body} approved the loan|a {kin} came home safe|the lost {thing} turned up
        |the {place} won a prize|the tests came back clear|a {kin} passed the exam
        |the {body} offered a better job|the harvest was the best in years"""
    ),
    "sadness": options(
        """the old dog died|the {place} closed for good|a {kin} moved far away
        |the {thing} broke beyond repair|nobody came to the party|the {body} turned down the plan
        |a {kin} forgot the anniversary|frost killed the seedlings"""
    ),
    "anger": options(
        """someone stole the {thing}|the {body} doubled the fee|a {kin} lied about the money
        |the {body} ignored every letter|a driver blocked the gate|a rival took the credit
        |vandals wrecked the {place}|a {kin} sold the {thing} without asking"""
    ),
    "fear": options(
        """smoke poured from the {place}|the river kept rising|a {kin} went missing
        |a stranger tried the door|the brakes failed|the {body} threatened to sue
        |the ice began to crack|the doctor found a lump"""
    ),
    "surprise": options(
        """a {kin} appeared without warning|the {thing} proved to be priceless|snow fell in July
        |the {body} resigned overnight|a goat walked into the {place}|the parrot spoke French"""
    ),
    "disgust": options(
        """rats ran through the {place}|the soup was full of flies|mould covered the {thing}
        |the {body} took a bribe|sewage flooded the cellar|a guest spat on the floor"""
    ),
}
SCENES = options(
    """{name} works at the {place}|{name} walked to the {place} {time}|it rained {time}
    |the {place} opens at nine|{name} keeps a {thing} in the shed|the {body} met {time}
    |a {kin} lives across the road|{name} made some tea|the bus was half empty
    |{name} has lived here for years|the road climbs past the {place}|{name} rang a {kin}
    |a reporter visited {time}|{name} cleaned the {thing}|the lights were still on
    |{name} sat down by the window|the {place} was quiet {time}|{name} read the paper"""
)
FELT = options(
    """{name} was {word}|{name} felt {word}|{name} looked {word} all day|{name} grew {word}
    |{name} sounded {word} on the phone|a {word} {name} told a {kin}|{name} went home {word}"""
)
DECOYS = options(
    """{name} was not {word}|{name} is rarely {word}|the film is about a {word} king
    |a {kin} asked if {name} was {word}|{name} pretended to be {word}|nobody seemed {word}
    |others might have felt {word}|the song sounded {word}"""
)
GESTURES = options(
    """{name} could not sleep|{name} left the room|{name} said nothing for an hour
    |{name} stared at the wall|{name} dropped the cup|{name} ran outside"""
)
WRAPS = options("{}|{}|{}|then {}|{time} {}|word came that {}")
SHAPES = {"before": 42, "gap": 13, "same": 17, "after": 12, "two causes": 11, "far": 5}


def story(id, rng):
    name = rng.choice(NAMES)

    def fill(template, *parts, **more):
        slots = {slot: rng.choice(values) for slot, values in SLOTS.items()}
        return template.format(*parts, name=name, **slots, **more)

    def word(category):  # later words are rarer, so test stories hold some that training lacks
        words = FEELINGS[category]
        return rng.choices(words, [1 / rank**1.5 for rank in range(1, len(words) + 1)])[0]

    def event(category, wraps=WRAPS):
        fitting = category if rng.random() < 0.9 else rng.choice(list(EVENTS))
        return fill(rng.choice(wraps), fill(rng.choice(EVENTS[fitting])))

    def padding():
        draw, category = rng.random(), rng.choice(list(EVENTS))
        if draw < 0.15:
            return Clause(fill(rng.choice(DECOYS + FELT[:3] + GESTURES[:4]), word=word(category)))
        return Clause(event(category) if draw < 0.32 else fill(rng.choice(SCENES)))

    clauses, pairs = [], []
    for category in rng.sample(list(EVENTS), 2 if rng.random() < 0.22 else 1):
        clauses += [padding() for _ in range(rng.randint(0, 3))]
        keyword, shape = word(category), rng.choices(list(SHAPES), list(SHAPES.values()))[0]
        if rng.random() < 0.12:
            keyword = None
        felt = fill(rng.choice(FELT if keyword else GESTURES), word=keyword)
        if shape == "same":
            felt += " " + event(category, ["because {}", "when {}", "after {}"])
        emotion, cause = Clause(felt, category, keyword), Clause(event(category))
        other = Clause(event(category, ["and {}", "{}"]))
        reason = Clause(event(category, ["because {}", "for {}", "{}"]))
        episode, causes = {
            "before": ([cause, emotion], [0]),
            "gap": ([cause, padding(), emotion], [0]),
            "far": ([cause, padding(), padding(), emotion], [0]),
            "same": ([emotion], [0]),
            "after": ([emotion, reason], [1]),
            "two causes": ([cause, other, emotion], [0, 1]),
        }[shape]
        first = len(clauses) + 1
        pairs += [(first + episode.index(emotion), first + at) for at in causes]
        clauses += episode
    clauses += [padding() for _ in range(rng.randint(0, 3))]
    return Document(id, tuple(clauses), tuple(sorted(pairs)))


def corpus():
    rng, seen, parts = random.Random(0), set(), {}
    for part, size in SIZES.items():
        parts[part] = []
        while len(parts[part]) < size:
            document = story(str(len(seen) + 1), rng)
            if document.group not in seen:
                seen.add(document.group)
                parts[part].append(document)
    return parts


if __name__ == "__main__":
    for part, documents in corpus().items():
        with (TASK.sample / f"synthetic_{part}.txt").open("w", encoding="utf-8") as file:
            TASK.write(documents, file)
