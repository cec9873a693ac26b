"""The words by which people name COCO's classes: a "puppy" is a dog, and a "bus stop" is no bus."""

from noc_lightning.text.catalog import COCO_CLASSES, names_of_class

_WORDS = {
    "airplane": "aircraft, airliner, biplane, jet, jetliner, seaplane",
    "backpack": "back pack, knapsack, rucksack",
    "baseball bat": "bat",
    "baseball glove": "mitt",
    "bear": "grizzly, panda",
    "bed": "mattress",
    "bench": "pew",
    "bicycle": "bike, tricycle",
    "bird": "crow, duck, duckling, eagle, falcon, finch, flamingo, goose, gull, hawk, hen, heron, hummingbird, "
    "ostrich, owl, parakeet, parrot, peacock, pelican, penguin, pigeon, rooster, seagull, sparrow, swan, vulture",
    "boat": "barge, canoe, ferry, kayak, motorboat, raft, rowboat, sailboat, ship, speedboat, tugboat, yacht",
    "book": "novel, textbook",
    "bus": "busses, minibus",
    "cake": "cheesecake, cupcake",
    "car": "automobile, hatchback, jeep, limousine, minivan, sedan, suv, taxi, van",
    "cat": "kitten, kitty, tabby",
    "cell phone": "cellphone, iphone, smartphone",
    "chair": "armchair, highchair, recliner, stool",
    "couch": "futon, love seat, loveseat",
    "cow": "bull, calf, heifer, ox",
    "cup": "mug, teacup",
    "dining table": "table, desk",
    "dog": "beagle, bulldog, chihuahua, collie, corgi, dachshund, hound, husky, labrador, pit bull, poodle, pug, pup, "
    "puppy, retriever, spaniel, terrier",
    "fire hydrant": "hydrant",
    "handbag": "hand bag, purse",
    "horse": "colt, foal, mare, pony, stallion",
    "hot dog": "hotdog",
    "laptop": "computer, laptop computer, macbook, notebook computer",
    "motorcycle": "dirt bike, moped, motor bike, motor cycle, scooter",
    "person": "adult, athlete, baby, baker, batter, biker, boy, bride, businessman, catcher, chef, child, cowboy, "
    "crowd, cyclist, daughter, driver, family, father, fireman, gentleman, girl, groom, guy, kid, lady, man, mother, "
    "motorcyclist, officer, passenger, pedestrian, people, player, policeman, rider, skateboarder, skater, skier, "
    "snowboarder, soldier, son, spectator, student, surfer, teen, teenager, toddler, tourist, umpire, woman, worker",
    "potted plant": "house plant, pot plant",
    "refrigerator": "freezer",
    "remote": "controller, wiimote",
    "sandwich": "burger, cheeseburger, hamburger",
    "sheep": "ewe, lamb, ram",
    "skateboard": "skate board",
    "snowboard": "snow board",
    "sports ball": "ball",
    "suitcase": "briefcase, luggage, suit case",
    "surfboard": "surf board",
    "teddy bear": "stuffed animal, stuffed bear, teddy, teddybear, toy bear",
    "tennis racket": "racket, racquet, tennis racquet",
    "tie": "bow tie, bowtie, necktie",
    "toilet": "toilet bowl, urinal",
    "traffic light": "stop light, stoplight, traffic signal",
    "train": "locomotive, streetcar, train car, tram",
    "truck": "firetruck, lorry, pickup",
    "tv": "computer monitor, computer screen, monitor",
    "oven": "stove, stovetop, toaster oven",
    "umbrella": "parasol",
    "wine glass": "wineglass",
}

NO_CLASS = """ball field, ball game, ball park, bike lane, bike path, bike rack, book shelf, bus station, bus stop,
dog park, family room, flower bed, jet ski, pizza box, pizza cutter, remote area, river bed, ski gear, ski jacket,
ski lift, ski pole, ski resort, ski run, ski slope, table cloth, toilet paper, train platform, train station,
train track, train yard, truck bed, tv stand""".replace("\n", " ").split(", ")
"""Compounds that hold a class's word and name something else."""

DESCRIBING = frozenset(["adult", "baby", "computer", "mother", "orange", "passenger"])
"""Words that name no object where they describe the next word: "a baby elephant", "an orange cat"."""


def everyday_words(name: str) -> list[str]:
    """The other words for one of COCO's classes. Any other class has none."""
    if name not in COCO_CLASSES.values():
        return []
    return [*names_of_class(name), *filter(None, _WORDS.get(name, "").split(", "))]
