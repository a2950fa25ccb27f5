"""Builds the bundled extracts of WordNet 3.0 from its database files.

Usage: python3 assets/wordnet/build.py DIR, where DIR holds data.noun and the rest (Debian: wordnet-base).

synonyms.tsv.gz  part of speech, then the words of one synset; only synsets of two or more words
forms.tsv.gz     inflection, base form, inflected form; only where the regular rules fail, and "-" where it is unknown
places.tsv.gz    the common nouns that are also the names of places, such as turkey
topics.tsv.gz    the quickstart's task: a noun's definition, and its topic
"""

import gzip
import hashlib
import re
import sys
from collections.abc import Iterator
from pathlib import Path

HERE = Path(__file__).parent
PARTS = {"noun": "n", "verb": "v", "adj": "a", "adv": "r"}
# By WordNet's lexicographer file.
TOPICS = {5: "animal", 6: "artifact", 8: "body", 13: "food", 15: "location", 18: "person", 20: "plant", 27: "substance"}
PER_TOPIC = 750
# Synsets that WordNet marks as disparaging, as ethnic slurs or as obscene are left out of everything.
OFFENSIVE = [";u 06717170", ";u 06718862", ";u 07124340"]
# The quickstart's report quotes its texts, so it leaves out a few more.
DELICATE = re.compile(r"sex|genital|copulat|penis|vagina|testi[cs]|prostitut|offensive|derogat|disparag|\brace\b|negro")

# WordNet lists irregular forms without saying which is the past and which the participle. These verbs have two.
TWO_FORMS = """
arise arose arisen, awake awoke awoken, be was been, bear bore borne, beat beat beaten, become became become,
begin began begun, bite bit bitten, blow blew blown, break broke broken, choose chose chosen, come came come,
do did done, draw drew drawn, drink drank drunk, drive drove driven, eat ate eaten, fall fell fallen, fly flew flown,
forbid forbade forbidden, forget forgot forgotten, forsake forsook forsaken, freeze froze frozen, get got gotten,
give gave given, go went gone, grow grew grown, hide hid hidden, know knew known, lie lay lain, prove proved proven,
ride rode ridden, ring rang rung, rise rose risen, run ran run, see saw seen, sew sewed sewn, shake shook shaken,
show showed shown, shrink shrank shrunk, sing sang sung, sink sank sunk, slay slew slain, sow sowed sown,
speak spoke spoken, spring sprang sprung, steal stole stolen, stink stank stunk, strive strove striven,
swear swore sworn, swell swelled swollen, swim swam swum, take took taken, tear tore torn, throw threw thrown,
tread trod trodden, wake woke woken, wear wore worn, weave wove woven, write wrote written, strike struck struck
"""
UNCHANGED = """bet bid broadcast burst cast cost cut forecast hit hurt let put quit read rid set shed shut slit split
spread thrust"""
# Their irregular forms are rare or archaic.
REGULAR = "work learn burn dream lean leap smell spell spill spoil bless curse dive clothe plead pen pass dare rend"
PREFIXES = [
    "",
    "be",
    "fore",
    "for",
    "in",
    "inter",
    "mis",
    "off",
    "out",
    "over",
    "par",
    "re",
    "un",
    "under",
    "up",
    "with",
]
PLURALS = """child children, foot feet, goose geese, louse lice, mouse mice, ox oxen, person people, tooth teeth,
sheep sheep, deer deer, fish fish, aircraft aircraft, series series, species species, human humans, shaman shamans,
talisman talismans, stomach stomachs, epoch epochs, monarch monarchs, quiz quizzes"""


def synsets(folder: Path, part: str) -> Iterator[tuple[int, list[str], str]]:
    for line in (folder / f"data.{part}").read_text(encoding="latin-1").splitlines():
        if not line.startswith(" ") and not any(mark in line for mark in OFFENSIVE):
            head, gloss = line.split("|", 1)
            fields = head.split()
            words = [re.sub(r"\(\w+\)$", "", word).replace("_", " ") for word in fields[4::2][: int(fields[3], 16)]]
            yield int(fields[1]), words, gloss


def exceptions(folder: Path, part: str) -> dict[str, list[str]]:
    forms: dict[str, list[str]] = {}
    for line in (folder / f"{part}.exc").read_text().splitlines():
        form, *bases = line.split()
        for base in bases:
            if base != form and base.isalpha() and form.isalpha():
                forms.setdefault(base, []).append(form)
    return forms


def table(text: str) -> dict[str, list[str]]:
    return {entry.split()[0]: entry.split()[1:] for entry in text.split(",")}


def verb_forms(folder: Path) -> Iterator[tuple[str, str, str]]:
    listed = exceptions(folder, "verb")
    known = table(TWO_FORMS) | {verb: [verb, verb] for verb in UNCHANGED.split()}
    compounds = {
        prefix + verb: [prefix + form for form in forms]
        for prefix in PREFIXES
        for verb, forms in known.items()
        if any(prefix + form in listed.get(prefix + verb, []) or form == verb for form in forms)
    }
    known = compounds | known
    for verb in sorted({*listed, *known} - set(REGULAR.split())):
        forms = listed.get(verb, [])
        pasts = [form for form in forms if not form.endswith(("ing", "s"))]
        # Where Britain doubles a final l, WordNet lists only that spelling, and it is correct.
        past, participle = known.get(verb) or (pasts * 2 if len(pasts) == 1 else ["-", "-"])
        if pasts or verb in known:
            unsure = verb not in known and past.endswith("n") and not verb.endswith("n")
            yield "past", verb, "-" if unsure else past
            yield "participle", verb, participle
        yield from (("gerund", verb, form) for form in [form for form in forms if form.endswith("ing")][:1])
    yield from [("third", "be", "is"), ("third", "have", "has"), ("gerund", "be", "being")]
    yield from [("gerund", "singe", "singeing"), ("third", "quiz", "quizzes")]


def other_forms(folder: Path) -> Iterator[tuple[str, str, str]]:
    # Many listed plurals are learned variants ("camerae"), so only the endings that need the list take it.
    nouns = {
        noun: forms
        for noun, forms in exceptions(folder, "noun").items()
        if noun.endswith(("is", "f", "fe", "o", "terion", "menon", "ix", "ex")) and noun not in ("beef", "staff")
    }
    for noun, forms in (nouns | table(PLURALS)).items():
        if not noun.endswith("o") or forms[0] == noun + "es":
            yield "plural", noun, forms[0]
    for word, forms in (exceptions(folder, "adv") | exceptions(folder, "adj")).items():
        superlatives = [form for form in forms if form.endswith("st")]
        yield from (("superlative", word, form) for form in superlatives[:1])
        yield from (("comparative", word, form) for form in [f for f in forms if f not in superlatives][-1:])


def places(folder: Path) -> list[str]:
    """A synset that is an instance of another ("@i") is one named thing."""
    common = {word for _, words, _ in synsets(folder, "noun") if len(words) > 1 for word in words}
    names: set[str] = set()
    for line in (folder / "data.noun").read_text(encoding="latin-1").splitlines():
        fields = line.split()
        if " @i " in line and TOPICS.get(int(fields[1])) == "location":
            names |= {word.lower() for word in fields[4::2][: int(fields[3], 16)] if word.istitle()}
    return sorted(names & common)


def topics(folder: Path) -> list[str]:
    found: dict[str, set[str]] = {}
    for file, _, gloss in synsets(folder, "noun"):
        definition = gloss.split('"')[0].strip(" ;:")
        if file in TOPICS and not DELICATE.search(definition.lower()) and 4 <= len(definition.split()) <= 20:
            found.setdefault(definition, set()).add(TOPICS[file])
    shuffled = sorted(found, key=lambda definition: hashlib.sha256(definition.encode()).digest())
    rows = ["text\tlabel"]
    for topic in TOPICS.values():
        rows += [f"{definition}\t{topic}" for definition in shuffled if found[definition] == {topic}][:PER_TOPIC]
    return rows


def write(name: str, lines: list[str]) -> None:
    (HERE / name).write_bytes(gzip.compress("".join(line + "\n" for line in lines).encode(), mtime=0))


def main() -> None:
    folder = Path(sys.argv[1])
    groups = [[code, *words] for part, code in PARTS.items() for _, words, _ in synsets(folder, part) if len(words) > 1]
    write("synonyms.tsv.gz", sorted({"\t".join(group) for group in groups}))
    forms = {(kind, base): form for kind, base, form in [*verb_forms(folder), *other_forms(folder)]}
    write("forms.tsv.gz", sorted(f"{kind}\t{base}\t{form}" for (kind, base), form in forms.items()))
    write("places.tsv.gz", places(folder))
    write("topics.tsv.gz", topics(folder))
    notice = [line for line in (folder / "data.noun").read_text(encoding="latin-1").splitlines() if line[0] == " "]
    (HERE / "LICENSE").write_text("".join(re.sub(r"^ +\d+ ", "", line).rstrip() + "\n" for line in notice))


if __name__ == "__main__":
    main()
