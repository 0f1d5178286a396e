"""Writes the synthetic sentences of this example, and the scored instances of ../no_python."""

import json
import random
from pathlib import Path

from jointie_entities import TASK
from jointie_entities.scorer import Bayes
from jointie_entities.sentence import Sentence

# Some names have two types, and some phrases two relations, so that neither classifier suffices.
NAMES = {
    "Person": "Ada Bruno Chen Dara Emil Farah Goran Hana Ivo Jordan Georgia Florence Marlow Tate",
    "Company": "Acmetal Borealix Cobaltine Dynamor Elmworks Fernbank Marlow Tate Verona Phoenix",
    "Place": "Lisbon Oslo Quito Nairobi Perth Tartu Jordan Georgia Florence Verona Phoenix",
}
PHRASES = {
    ("WorksFor", "Person", "Company"): ["works for", "was hired by", "is in", "moved to", "chose"],
    ("LivesIn", "Person", "Place"): ["lives in", "grew up in", "is in", "moved to", "settled in"],
    ("BasedIn", "Company", "Place"): ["has offices in", "is in", "moved to", "settled in", "chose"],
    (None, "Person", "Person"): ["met", "wrote to", "chose"],
    (None, "Company", "Company"): ["sued", "bought", "wrote to"],
    (None, "Person", "Place"): ["visited", "wrote about"],
}


def sentence(name: str, chance: random.Random) -> Sentence:
    """A subject and one or two phrases about it."""
    first = chance.choice(list(PHRASES))
    others = [it for it in PHRASES if it[1] == first[1] and it != first]
    text = chance.choice(NAMES[first[1]].split())
    mentions, types, relations = [(0, len(text))], {0: first[1]}, []
    for at, key in enumerate([first, *chance.sample(others, chance.randrange(2))], 1):
        text += f"{' and' if at > 1 else ''} {chance.choice(PHRASES[key])} "
        word = chance.choice(NAMES[key[2]].split())
        mentions.append((len(text), len(text + word)))
        text, types[at] = text + word, key[2]
        relations += [(key[0], 0, at)] if key[0] else []
    return Sentence(name, text + ".", mentions, types, relations)


if __name__ == "__main__":
    chance = random.Random(0)
    sentences = [sentence(f"s{number}", chance) for number in range(300)]
    with TASK.sample.open("w") as file:
        TASK.write(sentences, file)
    scorer = Bayes.train(Bayes.Settings(), sentences[:150], [], seed=0)
    with (Path(__file__).resolve().parents[1] / "no_python" / "instances.jsonl").open("w") as file:
        for each, scores in zip(sentences[150:], scorer.score(sentences[150:]), strict=True):
            short = {name: [[*it[:2], round(it[2], 2)] for it in scores[name]] for name in scores}
            line = {"id": each.id, "scores": short, "gold": TASK.gold(each, scores)}
            print(json.dumps(line, separators=(",", ":")), file=file)
